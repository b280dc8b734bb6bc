#include "client/dropin/daemon.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>

#include "client/common/system.h"
#include "client/dropin/connections.h"
#include "client/dropin/lease.h"
#include "client/dropin/real_nvrtc.h"

namespace cujit::dropin {
namespace {

using common::Variable;

constexpr int64_t kPatienceMilliseconds = 1500;
constexpr int64_t kQueueMilliseconds = 1500;
constexpr int64_t kFirstPauseSeconds = 5;
constexpr int64_t kLongestPauseSeconds = 300;

// From google.rpc.Code.
constexpr uint64_t kInvalidArgument = 3;
constexpr uint64_t kResourceExhausted = 8;
constexpr uint64_t kFailedPrecondition = 9;
constexpr uint64_t kUnavailable = 14;

struct Settings {
  std::string socket;
  std::string run_log;
  std::string session;
  double max_queue_seconds;
};

std::atomic<const Settings*> settings_slot;
std::atomic<const NvrtcFacts*> facts_slot;
std::array<std::atomic<uint64_t>, kFallbackCount> unreported;
std::atomic<int64_t> pause_seconds;
std::atomic<int64_t> paused_until;
std::atomic<bool> has_said;
// The daemon has once said that it lacks the program's NVRTC.
std::atomic<bool> lacks_the_build;

const Settings& GetSettings() {
  if (const Settings* settings = settings_slot) return *settings;
  Connection::OnFork([] {
    for (std::atomic<uint64_t>& count : unreported) count = 0;  // The parent will report them.
  });
  const char* wait = std::getenv("CUJIT_QUEUE_MS");
  const int64_t queue_milliseconds = wait == nullptr || *wait == '\0'
                                         ? kQueueMilliseconds
                                         : std::max(0L, std::strtol(wait, nullptr, 10));
  return *Settle(settings_slot,
                 {std::string(Variable("CUJIT_SOCKET")), std::string(Variable("CUJIT_RUN_LOG")),
                  common::RandomBytes(16), static_cast<double>(queue_milliseconds) / 1000});
}

int64_t Now() {
  return std::chrono::floor<std::chrono::seconds>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

struct Failure {
  Fallback reason = kNoFallback;
  // For the user, if it is something they would want to mend.
  std::string message;
};

Failure Absent(std::string_view what) {
  return {kDaemonAbsent, std::string("the daemon at ").append(GetSettings().socket).append(what)};
}

Failure Frozen() {
  pause_seconds = std::clamp(pause_seconds * 2, kFirstPauseSeconds, kLongestPauseSeconds);
  paused_until = Now() + pause_seconds;
  return {kDaemonFrozen, Absent(" does not answer").message};
}

Failure OfStatus(const Response& response) {
  const std::string message(response.body);
  switch (response.failure_code) {
    case kInvalidArgument:
      // A flag that the daemon will not take is no fault, but a daemon that is too old is.
      return {kFlags, message.find("does not know") == std::string::npos ? "" : message};
    case kResourceExhausted:
      return {kOverloaded, message};
    case kFailedPrecondition:
      return {kNoToolkit, message};
    case kUnavailable:
      return {kDaemonAbsent, message};
    default:
      return {kCompileFailed, message};
  }
}

// A stranger's daemon is shown only the paths under these. It is unset for the user's own daemon.
using Roots = std::optional<std::vector<std::string>>;

// One call. `take` is given the reply. A call that shows files has `roots`.
struct Exchange {
  std::string request;
  std::function<void(std::string_view)> take;
  std::function<std::vector<std::string>()> roots;
  // Whether a path has been refused.
  bool refused = false;
};

// Nothing if the connection has ended.
std::optional<Failure> Converse(Connection& connection, Exchange& exchange) {
  FrameSocket& frames = connection.frames();
  frames.SetPatience(kPatienceMilliseconds);
  // A daemon that has closed the connection may have said why.
  FrameSocket::Result result = frames.Send(exchange.request);
  frames.AwaitEagerly();
  for (std::string_view frame; (result == FrameSocket::kOk || result == FrameSocket::kClosed) &&
                               (result = frames.Receive(frame)) == FrameSocket::kOk;) {
    if (frame.empty()) continue;
    const Response response(frame);
    if ((response.kind == Response::kQuery || response.kind == Response::kLease) &&
        exchange.roots != nullptr) {
      const Roots roots =
          response.relayed || !connection.same_user() ? Roots(exchange.roots()) : Roots();
      if (response.kind == Response::kLease) {
        if (HoldLease(frame, roots, frames)) continue;
        return Failure{lacks_the_build ? kNoToolkit : kOverloaded};
      }
      common::Disk disk("");
      if (roots) disk.Restrict(*roots);
      const std::optional<std::string> answer = EncodeAnswer(response.body, disk, exchange.refused);
      if (!answer) break;
      result = frames.Send(*answer);
      continue;
    }
    if (response.kind != Response::kFailure && response.kind != Response::kLast) break;
    connection.Keep();
    if (pause_seconds != 0) pause_seconds = 0;
    if (response.kind == Response::kFailure) return OfStatus(response);
    if (exchange.take != nullptr) exchange.take(response.body);
    return Failure{};
  }
  if (result == FrameSocket::kTooLarge) return Failure{kOverloaded, "the request is over 2 GiB"};
  return result == FrameSocket::kSilent ? std::optional(Frozen()) : std::nullopt;
}

Failure Call(Exchange& exchange) {
  const std::string& socket = GetSettings().socket;
  if (socket.empty()) return {kDaemonAbsent, "CUJIT_SOCKET is not set"};
  if (paused_until != 0 && Now() < paused_until) return {kDaemonFrozen};
  while (true) {
    Connection connection(socket);
    if (!connection.valid()) return errno == EAGAIN ? Frozen() : Absent(" is not running");
    // Anyone can take over a name in the temporary folder once it has been cleaned away.
    if (!connection.same_user() &&
        socket.ends_with("/cujit-" + std::to_string(geteuid()) + "/local.sock"))
      return Absent(" is another user's");
    if (std::optional<Failure> outcome = Converse(connection, exchange)) return *std::move(outcome);
    // One from the pool may have been to a daemon that has since been replaced.
    if (!connection.reused()) return Absent(" has gone away");
  }
}

void ReportFallbacks() {
  if (std::ranges::all_of(unreported, [](const auto& count) { return count == 0; })) return;
  std::array<uint64_t, kFallbackCount> counts{};
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = unreported[i].exchange(0);
  Exchange exchange{EncodeFallbacks(counts)};
  if (Call(exchange).reason == kNoFallback) return;
  for (size_t i = 0; i < counts.size(); ++i) unreported[i] += counts[i];
}

Failure TryCompile(const Source& source, const std::vector<std::string_view>& flags,
                   std::optional<Compiled>& compiled) {
  if (!Variable("NV_NVVM_VERSION").empty() || !Variable("NVRTC_APPEND_FLAGS").empty())
    return {kEnvironment};
  const common::NvrtcFile* nvrtc = LocateRealNvrtc();
  if (nvrtc == nullptr || nvrtc->build_id.empty())
    return {kNoToolkit, nvrtc == nullptr ? "" : nvrtc->path + " has no build ID"};
  // The daemon drops this flag, but NVRTC fails if it names no folder.
  for (const std::string& folder : common::ValuesOfFlag(flags, {"--pch-dir", "-pch-dir"})) {
    if (access((folder + "/.").c_str(), F_OK) != 0) return {kFlags};
  }
  const std::string here = common::WorkingDirectory();
  if (here.empty()) return {kRefusedPath};

  const Settings& settings = GetSettings();
  const CompileCall call = {.source = source,
                            .folder_absent = common::FolderIsAbsent(source.name, ""),
                            .flags = flags,
                            .working_directory = here,
                            .build_id = nvrtc->build_id,
                            .path = nvrtc->path,
                            .session = settings.session,
                            .max_queue_seconds = settings.max_queue_seconds,
                            .lease_seconds = LeaseSeconds(),
                            .details = lacks_the_build ? DetailsOfOwnNvrtc() : nullptr};
  Exchange exchange{EncodeCompile(call),
                    [&](std::string_view reply) { compiled = DecodeCompiled(reply); },
                    [&] { return common::RootsOf(source.name, flags); }};
  Failure failure = Call(exchange);
  if (failure.reason == kNoToolkit && call.lease_seconds > 0 && call.details == nullptr &&
      DetailsOfOwnNvrtc() != nullptr) {
    lacks_the_build = true;
    return TryCompile(source, flags, compiled);
  }
  if (failure.reason != kNoFallback ||
      (compiled &&
       (compiled->failed || compiled->lowered_names.size() == source.name_expressions.size())))
    return failure;
  if (exchange.refused)
    return {kRefusedPath,
            "a header is not a plain file, or lies outside the include folders that another user's "
            "daemon may see"};
  return {kCompileFailed};
}

}  // namespace

void CountFallback(Fallback reason) {
  ++unreported[reason];
  if (reason != kDaemonAbsent && reason != kDaemonFrozen) ReportFallbacks();
}

std::optional<Compiled> CompileInDaemon(const Source& source,
                                        const std::vector<std::string_view>& flags) {
  std::optional<Compiled> compiled;
  const Failure failure = TryCompile(source, flags, compiled);
  if (failure.reason == kNoFallback) {
    ReportFallbacks();
    return compiled;
  }
  if (!failure.message.empty() && !has_said.exchange(true))
    Say("compiling in this process for now: " + failure.message);
  CountFallback(failure.reason);
  return std::nullopt;
}

const NvrtcFacts* FactsFromDaemon() {
  if (const NvrtcFacts* facts = facts_slot) return facts;
  const common::NvrtcFile* nvrtc = LocateRealNvrtc();
  if (nvrtc == nullptr || nvrtc->build_id.empty()) return nullptr;
  std::optional<NvrtcFacts> facts;
  Exchange exchange{EncodeDescribe(nvrtc->build_id, nvrtc->path),
                    [&](std::string_view reply) { facts = DecodeFacts(reply); }};
  const Failure failure = Call(exchange);
  // The compile that follows will not try again, so it could not say so itself.
  if (failure.reason == kDaemonFrozen && !failure.message.empty() && !has_said.exchange(true))
    Say("compiling in this process for now: " + failure.message);
  return facts ? Settle(facts_slot, *std::move(facts)) : nullptr;
}

void LogCompile(std::string_view outcome, double seconds, double saved_seconds) {
  const std::string& path = GetSettings().run_log;
  if (path.empty()) return;
  // In microseconds, since the program's locale may have a decimal comma.
  const auto number = [](double value) {
    return " " + std::to_string(static_cast<int64_t>(value * 1e6));
  };
  const std::string line = std::string(outcome) + number(seconds) + number(saved_seconds) + "\n";
  const UniqueFd log(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written = write(log.get(), line.data(), line.size());
}

}  // namespace cujit::dropin
