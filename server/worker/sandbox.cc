#include "server/worker/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace cujit::worker {
namespace {

// Landlock is newer than the kernel headers this is built against.
constexpr long kCreateRuleset = 444;
constexpr long kAddRule = 445;
constexpr long kRestrictSelf = 446;
constexpr int kAskVersion = 1;
constexpr int kPathBeneath = 1;
constexpr uint64_t kWriteFile = 1 << 1;
constexpr uint64_t kReadFile = 1 << 2;
constexpr uint64_t kReadFolder = 1 << 3;
constexpr uint64_t kTruncate = 1 << 14;

struct [[gnu::packed]] PathRule {
  uint64_t allowed;
  int32_t fd;
};

constexpr char kCompilerCalls[] =
    "read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 fstat newfstatat ftruncate "
    "memfd_create poll ppoll recvfrom recvmsg sendmsg brk mmap mprotect mremap munmap madvise "
    "futex set_robust_list rseq sched_yield sched_getaffinity getcpu nanosleep clock_nanosleep "
    "clock_gettime clock_getres gettimeofday time times getrusage getrlimit setrlimit sysinfo "
    "uname "
    "getrandom getpid gettid getuid geteuid getgid getegid rt_sigaction rt_sigprocmask "
    "rt_sigreturn "
    "sigaltstack restart_syscall exit exit_group";

constexpr char kDriverCalls[] =
    "ioctl fcntl stat lstat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat "
    "getdents64 getcwd pipe pipe2 eventfd2 select pselect6 epoll_create1 epoll_ctl epoll_wait "
    "bind listen connect sendto setsockopt getsockopt getsockname shutdown prctl get_mempolicy "
    "set_mempolicy mbind mlock munlock mincore getpriority sched_getparam sched_getscheduler "
    "sched_get_priority_max sched_get_priority_min";

std::vector<std::pair<std::string, uint64_t>> Grants(bool uses_gpu) {
  // The C library loads character-set converters when first asked.
  if (!uses_gpu)
    return {{"/usr/lib/x86_64-linux-gnu/gconv", kReadFile}, {"/usr/lib64/gconv", kReadFile}};
  std::vector<std::pair<std::string, uint64_t>> grants = {
      {"/usr/lib", kReadFile},
      {"/usr/lib64", kReadFile},
      {"/etc/ld.so.cache", kReadFile},
      {"/proc", kReadFile | kReadFolder},
      {"/sys", kReadFile | kReadFolder},
      {"/proc/self/task", kReadFile | kWriteFile | kTruncate},
      {"/dev", kReadFolder}};
  std::error_code error;
  for (std::filesystem::directory_iterator device("/dev", error), end; !error && device != end;
       device.increment(error)) {
    const std::string name = device->path().filename();
    if (name.starts_with("nvidia") || name == "dxg" || name == "urandom")
      grants.emplace_back(device->path(), kReadFile | kWriteFile);
  }
  // It loads its compiler from beside itself.
  for (const std::string_view line :
       absl::StrSplit(ReadFile("/proc/self/maps").value_or(""), '\n')) {
    if (const size_t end = line.find("/libcuda.so"); end != std::string_view::npos) {
      grants.emplace_back(line.substr(line.find('/'), end - line.find('/')), kReadFile);
    }
  }
  return grants;
}

absl::Status GiveUpFiles(bool uses_gpu) {
  const long version = syscall(kCreateRuleset, nullptr, 0, kAskVersion);
  if (version < 0) return ErrnoError("this kernel has no Landlock");
  // Every right over files that this version knows, up to truncating.
  const uint64_t handled = (uint64_t{1} << (version >= 3 ? 15 : version == 2 ? 14 : 13)) - 1;
  const UniqueFd ruleset(static_cast<int>(syscall(kCreateRuleset, &handled, sizeof handled, 0)));
  if (!ruleset.valid()) return ErrnoError("landlock_create_ruleset");
  for (const auto& [path, allowed] : Grants(uses_gpu)) {
    UniqueFd place(open(path.c_str(), O_PATH | O_CLOEXEC));
    const PathRule rule = {allowed & handled, place.get()};
    if (place.valid()) syscall(kAddRule, ruleset.get(), kPathBeneath, &rule, 0);
    // The driver names its threads there. A rule is tied to an inode, which /proc keeps only while
    // it is open.
    if (path == "/proc/self/task") place.Release();
  }
  return syscall(kRestrictSelf, ruleset.get(), 0) == 0 ? absl::OkStatus()
                                                       : ErrnoError("landlock_restrict_self");
}

// A refused call fails with EPERM, so that a library that merely tries one goes on.
absl::Status GiveUpCalls(bool uses_gpu, bool may_open) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
  if (filter == nullptr) return absl::InternalError("seccomp_init failed");
  const absl::Cleanup release = [&] { seccomp_release(filter); };
  int error = uses_gpu ? -seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) : 0;
  const auto add = [&](uint32_t action, std::string_view name,
                       const std::vector<scmp_arg_cmp>& conditions = {}) {
    if (error == 0)
      error = -seccomp_rule_add_array(filter, action,
                                      seccomp_syscall_resolve_name(std::string(name).c_str()),
                                      conditions.size(), conditions.data());
  };
  for (const char* names :
       {kCompilerCalls, uses_gpu ? kDriverCalls : "", may_open ? "open openat" : ""}) {
    for (const std::string_view name : absl::StrSplit(names, ' ', absl::SkipEmpty()))
      add(SCMP_ACT_ALLOW, name);
  }
#ifdef __SANITIZE_ADDRESS__  // The sanitizers write to a pipe to see whether memory can be read.
  add(SCMP_ACT_ALLOW, "pipe");
  add(SCMP_ACT_ALLOW, "pipe2");
  add(SCMP_ACT_ALLOW, "fcntl", {{1, SCMP_CMP_EQ, F_SETFL, 0}});
#endif
  // Threads, but no processes. clone3 hides its flags, and the C library can do without it.
  add(SCMP_ACT_ALLOW, "clone", {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}});
  add(SCMP_ACT_ERRNO(ENOSYS), "clone3");
  add(SCMP_ACT_ALLOW, "tgkill", {{0, SCMP_CMP_EQ, static_cast<scmp_datum_t>(getpid()), 0}});
  add(SCMP_ACT_ALLOW, "prlimit64", {{0, SCMP_CMP_EQ, 0, 0}});
  // By descriptor only: Landlock does not guard the times of files.
  add(SCMP_ACT_ALLOW, "utimensat", {{1, SCMP_CMP_EQ, 0, 0}});
  if (uses_gpu) {
    add(SCMP_ACT_ALLOW, "socket", {{0, SCMP_CMP_EQ, AF_UNIX, 0}});
  } else {
    for (const scmp_datum_t command : {F_GETFL, F_GETFD, F_SETFD, F_DUPFD_CLOEXEC})
      add(SCMP_ACT_ALLOW, "fcntl", {{1, SCMP_CMP_EQ, command, 0}});
  }
  if (error == 0) error = -seccomp_load(filter);
  return absl::ErrnoToStatus(error, "this kernel takes no seccomp filter");
}

}  // namespace

Sandbox EnterSandbox(bool uses_gpu) {
  // Named, the time zone is read once and for all.
  setenv("TZ", ":/etc/localtime", 1);
  tzset();
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const absl::Status files = GiveUpFiles(uses_gpu);
  const absl::Status calls = GiveUpCalls(uses_gpu, /*may_open=*/files.ok() || uses_gpu);
  return {std::string(files.message()), std::string(calls.message())};
}

}  // namespace cujit::worker
