#include "client/dropin/lease.h"

#include <atomic>
#include <utility>

#include "client/dropin/hidden_child.h"
#include "client/dropin/settings.h"

namespace cujit::dropin {
namespace {

constexpr double kLeaseSeconds = 2;
constexpr int64_t kRenewalMilliseconds = 200;
// A worker that cannot run here would otherwise delay every compile.
constexpr int kMostFailedStartsInARow = 3;

std::atomic<int> failed_starts;

bool RelayHandIns(FrameSocket& worker, const FrameSocket& daemon) {
  worker.SetPatience(kRenewalMilliseconds);
  bool has_started = false;
  while (true) {
    std::string_view hand_in;
    const FrameSocket::Result result = worker.Receive(hand_in);
    if (result == FrameSocket::kSilent) {
      if (daemon.Send(EncodeRenewal()) != FrameSocket::kOk) return false;
      continue;
    }
    // A worker speaks as soon as it has loaded the library.
    if (!std::exchange(has_started, true))
      failed_starts = result == FrameSocket::kOk ? 0 : failed_starts + 1;
    if (result != FrameSocket::kOk || daemon.Send(hand_in) != FrameSocket::kOk) return false;
    if (HasOutcome(hand_in)) return true;
  }
}

}  // namespace

double LeaseSeconds() {
  return Settings::Get().worker_program.empty() || failed_starts >= kMostFailedStartsInARow
             ? 0
             : kLeaseSeconds;
}

bool HoldLease(std::string_view frame, std::string_view library,
               const std::optional<std::vector<std::string>>& roots, const FrameSocket& daemon) {
  std::vector<std::string> arguments = {Settings::Get().worker_program, "--caller",
                                        std::string(library)};
  if (roots) {
    arguments.emplace_back("--only");
    arguments.insert(arguments.end(), roots->begin(), roots->end());
  }
  const HiddenChild child(std::move(arguments));
  FrameSocket worker(child.socket());
  worker.Send(frame);  // If that fails, so does receiving.
  return RelayHandIns(worker, daemon);
}

}  // namespace cujit::dropin
