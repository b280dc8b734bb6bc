#include "client/dropin/lease.h"

#include <unistd.h>

#include <atomic>
#include <utility>

#include "client/common/system.h"
#include "client/dropin/hidden_child.h"
#include "client/dropin/real_nvrtc.h"

namespace cujit::dropin {
namespace {

constexpr double kLeaseSeconds = 2;
constexpr int64_t kRenewalMilliseconds = 200;
// A worker that cannot run here would otherwise delay every compile.
constexpr int kMostFailedStartsInARow = 3;

std::atomic<const std::string*> worker_slot;
std::atomic<const NvrtcDetails*> details_slot;
std::atomic<int> failed_starts;

// Empty if there is none.
const std::string& WorkerProgram() {
  if (const std::string* path = worker_slot) return *path;
  const std::string path(common::Variable("CUJIT_WORKER"));
  return *Settle(worker_slot, access(path.c_str(), X_OK) == 0 ? path : std::string());
}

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
  return WorkerProgram().empty() || failed_starts >= kMostFailedStartsInARow ? 0 : kLeaseSeconds;
}

const NvrtcDetails* DetailsOfOwnNvrtc() {
  if (const NvrtcDetails* details = details_slot) return details;
  auto* get_version = reinterpret_cast<int (*)(int*, int*)>(RealFunction("nvrtcVersion"));
  int major = 0;
  int minor = 0;
  if (get_version == nullptr || get_version(&major, &minor) != 0) return nullptr;
  NvrtcDetails details{std::to_string(major) + "." + std::to_string(minor)};
  details.builtins_build_id = common::BuildIdOf(BuiltinsPath(*LocateRealNvrtc(), major, minor));
  return details.builtins_build_id.empty() ? nullptr : Settle(details_slot, std::move(details));
}

bool HoldLease(std::string_view frame, const std::optional<std::vector<std::string>>& roots,
               const FrameSocket& daemon) {
  std::vector<std::string> arguments = {WorkerProgram(), "--caller", LocateRealNvrtc()->path};
  if (roots) {
    arguments.emplace_back("--only");
    arguments.insert(arguments.end(), roots->begin(), roots->end());
  }
  const HiddenChild child(arguments);
  FrameSocket worker(child.socket());
  worker.Send(frame);  // If that fails, so does receiving.
  return RelayHandIns(worker, daemon);
}

}  // namespace cujit::dropin
