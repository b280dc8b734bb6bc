#include "client/dropin/daemon.h"

#include <pthread.h>

#include <algorithm>
#include <cerrno>

#include "client/common/system.h"
#include "client/dropin/connections.h"
#include "client/dropin/hidden_child.h"
#include "client/dropin/settings.h"

namespace cujit::dropin {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kPatienceMilliseconds = 1500;
constexpr int64_t kFirstPauseSeconds = 5;
constexpr int64_t kLongestPauseSeconds = 300;

// From google.rpc.Code.
constexpr uint64_t kInvalidArgument = 3;
constexpr uint64_t kResourceExhausted = 8;
constexpr uint64_t kFailedPrecondition = 9;
constexpr uint64_t kUnimplemented = 12;
constexpr uint64_t kUnavailable = 14;

std::array<std::atomic<uint64_t>, kFallbackCount> unreported;
std::atomic<int64_t> pause_seconds;
std::atomic<int64_t> paused_until;
// The same, after a daemon could not be started.
std::atomic<int64_t> start_pause_seconds;
std::atomic<int64_t> no_start_until;

// The parent will report what it has counted.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  for (std::atomic<uint64_t>& count : unreported) count = 0;
});

int64_t Now() {
  return std::chrono::floor<std::chrono::seconds>(Clock::now().time_since_epoch()).count();
}

Failure Absent(std::string_view what) {
  return {kDaemonAbsent, std::string("the daemon at ").append(Settings::Get().socket).append(what)};
}

int64_t NextPause(int64_t seconds) {
  return std::clamp(seconds * 2, kFirstPauseSeconds, kLongestPauseSeconds);
}

Failure Frozen() {
  pause_seconds = NextPause(pause_seconds);
  paused_until = Now() + pause_seconds;
  return {kDaemonFrozen, Absent(" does not answer").message};
}

Failure OfStatus(const Response& response) {
  const std::string message(response.body);
  switch (response.failure_code) {
    case kInvalidArgument:
      // A flag that the daemon will not take is no fault, but a daemon that is too old is.
      return {kFlags, message, message.find("does not know") == std::string::npos};
    case kResourceExhausted:
      return {kOverloaded, message};
    case kFailedPrecondition:
      return {kNoToolkit, message};
    case kUnimplemented:
      return {kUnusualCall, message};
    case kUnavailable:
      return {kDaemonAbsent, message};
    default:
      return {kCompileFailed, message};
  }
}

// Nothing if the connection has ended.
std::optional<Failure> Converse(Connection& connection, const Exchange& exchange) {
  FrameSocket& frames = connection.frames();
  frames.SetPatience(kPatienceMilliseconds);
  // A daemon that has closed the connection may have said why.
  const std::string& run = Settings::Get().run;
  FrameSocket::Result result =
      run.empty() ? frames.Send(exchange.request) : frames.Send(exchange.request + EncodeRun(run));
  frames.AwaitEagerly();
  for (std::string_view frame; (result == FrameSocket::kOk || result == FrameSocket::kClosed) &&
                               (result = frames.Receive(frame)) == FrameSocket::kOk;) {
    if (frame.empty()) continue;
    const Response response(frame);
    const bool stranger = response.relayed || !connection.same_user();
    if (response.kind == Response::kLease && exchange.hold != nullptr) {
      if (const std::optional<Fallback> end = exchange.hold(frame, stranger, frames))
        return Failure{*end};
      continue;
    }
    if (response.kind == Response::kQuery && exchange.answer != nullptr) {
      const std::optional<std::string> answer = exchange.answer(response.body, stranger);
      if (!answer) break;
      result = frames.Send(*answer);
      continue;
    }
    if (response.kind != Response::kFailure && response.kind != Response::kLast) break;
    connection.Keep();
    if (pause_seconds != 0) pause_seconds = 0;
    if (response.kind == Response::kFailure) return OfStatus(response);
    return Failure{exchange.take == nullptr ? kNoFallback : exchange.take(response.body)};
  }
  if (result == FrameSocket::kTooLarge) return Failure{kOverloaded, "the request is over 2 GiB"};
  return result == FrameSocket::kSilent ? std::optional(Frozen()) : std::nullopt;
}

Failure Call(const Exchange& exchange) {
  const std::string& socket = Settings::Get().socket;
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

// Has `cujit start` replace an automatic daemon that has gone. False if it has not tried.
bool StartDaemon() {
  const Settings& settings = Settings::Get();
  if (settings.starter_program.empty() || Now() < no_start_until) return false;
  std::vector<std::string> environment = {"CUJIT_DIR=" +
                                          std::string(common::FolderOf(settings.socket))};
  for (char** row = environ; row != nullptr && *row != nullptr; ++row) {
    const std::string_view text = *row;
    if (!text.starts_with("CUJIT_DIR=") && !text.starts_with("CUJIT_ADDRESS="))
      environment.emplace_back(text);
  }
  // Its destructor waits for it to end.
  const HiddenChild starter({settings.starter_program, "start", "--timeout=5s"},
                            std::move(environment));
  return true;
}

}  // namespace

void ReportFallbacks(std::string_view entry_point) {
  if (std::ranges::all_of(unreported, [](const auto& count) { return count == 0; }) &&
      entry_point.empty())
    return;
  std::array<uint64_t, kFallbackCount> counts{};
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = unreported[i].exchange(0);
  if (Call({EncodeFallbacks(counts, entry_point)}).reason == kNoFallback) return;
  for (size_t i = 0; i < counts.size(); ++i) unreported[i] += counts[i];
}

Failure Ask(const Exchange& exchange) {
  Failure failure = Call(exchange);
  if (failure.reason == kDaemonAbsent && StartDaemon()) {
    failure = Call(exchange);
    start_pause_seconds = failure.reason == kDaemonAbsent ? NextPause(start_pause_seconds) : 0;
    no_start_until = Now() + start_pause_seconds;
  }
  return failure;
}

void CountFallback(Fallback reason) {
  ++unreported[reason];
  if (reason != kDaemonAbsent && reason != kDaemonFrozen) ReportFallbacks();
}

void CountUndocumented(std::string_view entry_point) {
  ++unreported[kUndocumented];
  ReportFallbacks(entry_point);
}

}  // namespace cujit::dropin
