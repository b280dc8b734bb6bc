#include "client/cpp/daemon_link.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/daemon_folder.h"
#include "base/process.h"
#include "client/common/system.h"

namespace cujit {
namespace {

// Longer than a daemon that is on its way out may take to drain.
constexpr absl::Duration kStartLimit = absl::Seconds(90);
// After this, the client that has the start lock may itself be frozen.
constexpr absl::Duration kLongestWaitForAnotherStart = absl::Seconds(5);
constexpr off_t kLargestLog = 4 << 20;

std::string DaemonProgram(const std::string& named) {
  if (!named.empty()) return named;
  if (std::string variable = GetEnv("CUJIT_DAEMON"); !variable.empty()) return variable;
  const std::string beside = ProgramFolder() + "/cujitd";
  return access(beside.c_str(), X_OK) == 0 ? beside : "cujitd";
}

// The daemon serves other environments too, so it must not take on this one. Each request brings
// its own; CUDA_HOME stays only as a last resort, for clients that bring none.
ProcessSpec DaemonProcess(const DaemonFolder& folder, const std::string& program) {
  ProcessSpec spec{
      .arguments = {DaemonProgram(program), "--dir", folder.path(), "--detach", "--ready-fd=3"},
      .environment = std::vector{absl::StrCat(kAutomaticVariable, "=1")},
      .new_session = true};
  if (GetEnv("CUJIT_IDLE_TIMEOUT").empty()) spec.arguments.emplace_back("--idle-timeout=15m");
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view row = *next;
    const std::string_view name = row.substr(0, row.find('='));
    if (name == "CUDA_HOME" || name == "CUDA_PATH") {
      if (row.size() > name.size() + 1)
        spec.arguments.push_back(absl::StrCat("--fallback-toolkit", row.substr(name.size())));
    } else if (name != "VIRTUAL_ENV" && name != "CONDA_PREFIX" && name != "LD_PRELOAD") {
      spec.environment->emplace_back(row);
    }
  }
  return spec;
}

// OK if a daemon is now starting or running, this one or another.
absl::Status StartDaemon(const DaemonFolder& folder, const std::string& program,
                         absl::Time deadline) {
  if (FileStamp::Of(folder.log()).size > kLargestLog)
    rename(folder.log().c_str(), (folder.log() + ".old").c_str());
  // If it cannot be opened, the daemon runs without one.
  const UniqueFd log(open(folder.log().c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  const off_t log_start = lseek(log.get(), 0, SEEK_END);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return ErrnoError("pipe");
  const UniqueFd reports(ends[0]);
  UniqueFd reporter(ends[1]);

  ProcessSpec spec = DaemonProcess(folder, program);
  spec.descriptors = {-1, log.get(), log.get(), reporter.get()};
  CUJIT_ASSIGN_OR_RETURN(const pid_t pid, Spawn(spec));
  reporter.Reset();
  const int ending = Reap(pid);
  // One that is slow, or frozen, counts as starting.
  pollfd waiter = {.fd = reports.get(), .events = POLLIN};
  const auto milliseconds = [&] {
    return static_cast<int>(
        std::max<int64_t>(0, absl::ToInt64Milliseconds(deadline - absl::Now())));
  };
  if (TEMP_FAILURE_RETRY(poll(&waiter, 1, milliseconds())) == 0) return absl::OkStatus();
  std::string report = ReadAll(reports.get(), "").value_or("");
  if (report == kReadyReport || report == kFolderTakenReport) return absl::OkStatus();
  if (report.empty() && lseek(log.get(), log_start, SEEK_SET) >= 0)
    report = ReadAll(log.get(), "").value_or("");
  return absl::UnknownError(
      absl::StrCat("cujitd did not start: ",
                   report.empty() ? DescribeExit(ending) : absl::StripAsciiWhitespace(report)));
}

bool IsRunning(pid_t pid) {
  const std::string status = ReadFile(absl::StrCat("/proc/", pid, "/status")).value_or("");
  // A zombie has exited once its last thread has.
  return !status.empty() &&
         !(absl::StrContains(status, "State:\tZ") && absl::StrContains(status, "Threads:\t1\n"));
}

absl::StatusOr<DaemonLink> LinkOrStart(const FolderLinkOptions& options) {
  const absl::StatusOr<DaemonFolder> folder = DaemonFolder::Open(options.dir);
  if (!folder.ok()) return absl::UnknownError(folder.status().message());
  const absl::Time start = absl::Now();
  const absl::Time give_up = start + kStartLimit;
  for (absl::Duration pause = absl::Milliseconds(2);;
       pause = std::min(pause * 2, absl::Milliseconds(250))) {
    absl::StatusOr<DaemonLink> link = LinkToSocket(folder->socket());
    if (link.ok() || !options.start) return link;

    // This lock only spares needless starts; the daemon's own keeps it to one.
    UniqueFd lock(open(folder->start_lock().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
        absl::Now() > start + kLongestWaitForAnotherStart) {
      if (link = LinkToSocket(folder->socket()); link.ok()) return link;
      const absl::Status started =
          StartDaemon(*folder, options.program, std::min(give_up, options.deadline));
      if (!started.ok()) return absl::UnknownError(started.message());
      if (link = LinkToSocket(folder->socket()); link.ok()) return link;
    }
    lock.Reset();
    if (options.stop.stop_requested()) return absl::CancelledError("the call was cancelled");
    if (absl::Now() > options.deadline)
      return absl::DeadlineExceededError("the daemon did not start in time");
    if (absl::Now() > give_up) {
      return absl::UnavailableError(absl::StrCat("a cujitd holds ", folder->daemon_lock(),
                                                 " but does not answer. See ", folder->log()));
    }
    absl::SleepFor(pause);
  }
}

}  // namespace

absl::StatusOr<DaemonLink> LinkToSocket(const std::string& path) {
  ucred owner{};
  UniqueFd socket = common::ConnectTo(path, owner);
  if (!socket.valid())
    return absl::UnavailableError(ErrnoError("no daemon answers at " + path).message());
  return DaemonLink{std::move(socket),
                    {owner.pid, owner.uid == geteuid(), SharesOurMounts(owner.pid)}};
}

absl::StatusOr<DaemonLink> LinkToFolder(const FolderLinkOptions& options) {
  CUJIT_ASSIGN_OR_RETURN(DaemonLink link, LinkOrStart(options));
  if (link.peer.same_user) return link;
  return absl::PermissionDeniedError(
      "the daemon in this user's folder is another user's. Set CUJIT_DIR to a private folder, or "
      "CUJIT_ADDRESS if that daemon is the one you want.");
}

absl::Status AwaitExit(const Peer& peer, absl::Time deadline) {
  deadline = std::min(deadline, absl::Now() + kStartLimit);
  while (peer.pid != 0 && IsRunning(peer.pid)) {
    if (absl::Now() > deadline)
      return absl::DeadlineExceededError("the daemon is still finishing its requests");
    absl::SleepFor(absl::Milliseconds(5));
  }
  return absl::OkStatus();
}

}  // namespace cujit
