#include "client/dropin/daemon.h"

#include <pthread.h>

#include <algorithm>
#include <cerrno>

#include "client/common/run_log.h"
#include "client/common/system.h"
#include "client/dropin/connections.h"
#include "client/dropin/hidden_child.h"
#include "client/dropin/lease.h"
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
constexpr uint64_t kUnavailable = 14;

std::array<std::atomic<uint64_t>, kFallbackCount> unreported;
std::atomic<int64_t> pause_seconds;
std::atomic<int64_t> paused_until;
std::atomic<bool> has_said;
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

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Failure {
  Fallback reason = kNoFallback;
  // For the user, if it is something they would want to mend.
  std::string message;
};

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

Failure Refused() {
  return {kRefusedPath,
          "a header is not a plain file, or lies outside the include folders that another user's "
          "daemon may see"};
}

// Nothing if the connection has ended.
std::optional<Failure> Converse(Connection& connection, const Exchange& exchange,
                                Provenance& provenance) {
  FrameSocket& frames = connection.frames();
  frames.SetPatience(kPatienceMilliseconds);
  // A daemon that has closed the connection may have said why.
  FrameSocket::Result result = frames.Send(exchange.request);
  frames.AwaitEagerly();
  bool refused = false;
  for (std::string_view frame; (result == FrameSocket::kOk || result == FrameSocket::kClosed) &&
                               (result = frames.Receive(frame)) == FrameSocket::kOk;) {
    if (frame.empty()) continue;
    const Response response(frame);
    if ((response.kind == Response::kQuery || response.kind == Response::kLease) &&
        exchange.roots != nullptr) {
      const Roots roots =
          response.relayed || !connection.same_user() ? Roots(exchange.roots()) : Roots();
      if (response.kind == Response::kLease) {
        if (HoldLease(frame, exchange.library, roots, frames)) continue;
        return Failure{ToolIsAbsent(response.body) ? kNoToolkit : kOverloaded};
      }
      common::Disk disk("");
      if (roots) disk.Restrict(*roots);
      const std::optional<std::string> answer = EncodeAnswer(response.body, disk, refused);
      if (!answer) break;
      result = frames.Send(*answer);
      continue;
    }
    if (response.kind != Response::kFailure && response.kind != Response::kLast) break;
    connection.Keep();
    if (pause_seconds != 0) pause_seconds = 0;
    if (response.kind == Response::kFailure) return refused ? Refused() : OfStatus(response);
    const Served served = exchange.take == nullptr ? Served() : exchange.take(response.body);
    provenance = served.provenance;
    return served.reason != kNoFallback && refused ? Refused() : Failure{served.reason};
  }
  if (result == FrameSocket::kTooLarge) return Failure{kOverloaded, "the request is over 2 GiB"};
  return result == FrameSocket::kSilent ? std::optional(Frozen()) : std::nullopt;
}

Failure Call(const Exchange& exchange, Provenance& provenance) {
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
    if (std::optional<Failure> outcome = Converse(connection, exchange, provenance))
      return *std::move(outcome);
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

void ReportFallbacks(std::string_view entry_point = "") {
  if (std::ranges::all_of(unreported, [](const auto& count) { return count == 0; }) &&
      entry_point.empty())
    return;
  std::array<uint64_t, kFallbackCount> counts{};
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = unreported[i].exchange(0);
  if (Provenance none; Call({EncodeFallbacks(counts, entry_point)}, none).reason == kNoFallback)
    return;
  for (size_t i = 0; i < counts.size(); ++i) unreported[i] += counts[i];
}

}  // namespace

Context ContextOf(const Library& library, std::string_view working_directory) {
  const Settings& settings = Settings::Get();
  return {library.build_id(),         library.path(), working_directory, settings.session,
          settings.max_queue_seconds, LeaseSeconds()};
}

bool Serve(const Exchange& exchange) {
  const Clock::time_point start = Clock::now();
  Provenance provenance;
  Failure failure = Call(exchange, provenance);
  if (failure.reason == kDaemonAbsent && StartDaemon()) {
    failure = Call(exchange, provenance);
    start_pause_seconds = failure.reason == kDaemonAbsent ? NextPause(start_pause_seconds) : 0;
    no_start_until = Now() + start_pause_seconds;
  }
  if (failure.reason == kNoFallback) {
    ReportFallbacks();
    common::LogCompile(Settings::Get().run_log, common::OutcomeWord(provenance.cache_outcome),
                       SecondsSince(start), provenance.compile_seconds);
    return true;
  }
  if (!failure.message.empty() && !has_said.exchange(true)) {
    const std::string line = "cujit: compiling in this process for now: " + failure.message + "\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
  }
  CountFallback(failure.reason);
  return false;
}

void CountFallback(Fallback reason) {
  ++unreported[reason];
  if (reason != kDaemonAbsent && reason != kDaemonFrozen) ReportFallbacks();
}

void CountUndocumented(std::string_view entry_point) {
  ++unreported[kUndocumented];
  ReportFallbacks(entry_point);
}

LocalCompile::~LocalCompile() {
  common::LogCompile(Settings::Get().run_log, "local", SecondsSince(start_), 0);
}

}  // namespace cujit::dropin
