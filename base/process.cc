#include "base/process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace cujit {
namespace {

// Newer than the C library this is built against; the number is the same on every architecture.
constexpr long kCloseRangeSyscall = 436;

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void CloseFrom(int first) {
  if (syscall(kCloseRangeSyscall, first, ~0U, 0) == 0) return;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const int end = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, 1 << 16));
  for (int fd = first; fd < end; ++fd) close(fd);
}

// Runs in the child of a vfork, so it makes system calls only. Returns errno if it returns.
int BecomeProgram(const ProcessSpec& spec, const std::vector<UniqueFd>& sources, char** arguments,
                  char** environment) {
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (spec.new_session) setsid();
  if (!spec.working_directory.empty() && chdir(spec.working_directory.c_str()) != 0) return errno;
  int next = 0;
  for (const UniqueFd& source : sources) {
    if (dup2(source.get(), next++) < 0) return errno;
  }
  CloseFrom(next);
  execvpe(arguments[0], arguments, environment);
  return errno;
}

// posix_spawn in glibc 2.28 can neither change folder nor close descriptors, and fork would copy
// the caller's page tables and run gRPC's fork handlers.
[[gnu::noinline]] pid_t Launch(const ProcessSpec& spec, const std::vector<UniqueFd>& sources,
                               char** arguments, char** environment, volatile int& error) {
  // NOLINTNEXTLINE(bugprone-unsafe-functions): see above.
  const pid_t pid = vfork();
  if (pid == 0) {
    error = BecomeProgram(spec, sources, arguments, environment);
    _exit(127);
  }
  if (pid < 0) error = errno;
  return pid;
}

}  // namespace

absl::StatusOr<pid_t> Spawn(const ProcessSpec& spec) {
  const std::string failure = "cannot start " + spec.arguments.front();
  const UniqueFd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  // Copies above every target, so that placing one descriptor cannot overwrite another's source.
  std::vector<UniqueFd> sources;
  for (const int fd : spec.descriptors) {
    sources.emplace_back(fcntl(fd < 0 ? null.get() : fd, F_DUPFD_CLOEXEC, spec.descriptors.size()));
    if (!sources.back().valid()) return ErrnoError(failure);
  }
  std::vector<char*> arguments = Pointers(spec.arguments);
  std::vector<char*> environment;
  if (spec.environment) environment = Pointers(*spec.environment);

  // No handler of ours may run in the child while it shares our memory.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  volatile int error = 0;
  const pid_t pid = Launch(spec, sources, arguments.data(),
                           spec.environment ? environment.data() : environ, error);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error == 0) return pid;
  if (pid > 0) Reap(pid);
  return absl::ErrnoToStatus(error, failure);
}

int Reap(pid_t pid) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return status;
}

bool SharesOurMounts(pid_t pid) {
  const uint64_t mounts = FileStamp::Of(absl::StrCat("/proc/", pid, "/ns/mnt")).inode;
  return mounts != 0 && mounts == FileStamp::Of("/proc/self/ns/mnt").inode;
}

std::string DescribeExit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return absl::StrCat("exit status ", WEXITSTATUS(wait_status));
  return absl::StrCat("signal ", WTERMSIG(wait_status), " (", strsignal(WTERMSIG(wait_status)),
                      ")");
}

std::string FindProgram(std::string_view name, const std::string& folders) {
  if (absl::StrContains(name, '/')) return std::string(name);
  for (const std::string_view folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) {
    std::string path = absl::StrCat(folder, "/", name);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

}  // namespace cujit
