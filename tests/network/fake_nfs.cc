// Preloaded into a daemon, this makes the folder $FAKE_NFS behave as an NFS mount may:
//
// - A name that was absent stays so, until its folder is opened or this process creates it.
// - Every third link is made, and yet says EEXIST, as when its first answer was lost.
//
// Files beside the folder set faults. With $FAKE_NFS.gone every call fails, with .frozen it waits,
// and with .full no file can be created. The size of .delay is a round trip's milliseconds.

#undef _FORTIFY_SOURCE  // NOLINT(*-reserved-*)

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>

namespace {

struct Mount {
  const std::string root = std::getenv("FAKE_NFS") == nullptr ? "" : std::getenv("FAKE_NFS");
  std::mutex mutex;
  std::set<std::string> absent;
  std::atomic<int> links = 0;
};

Mount& TheMount() {
  static auto* const mount = new Mount;
  return *mount;
}

bool IsMounted(std::string_view path) {
  return !TheMount().root.empty() && path.starts_with(TheMount().root);
}

// Negative if there is no such file.
off_t SizeOfSign(const char* suffix) {
  struct stat info;
  return stat((TheMount().root + suffix).c_str(), &info) == 0 ? info.st_size : -1;
}

int Fail(int error) {
  errno = error;
  return -1;
}

// False if the server has gone.
bool RoundTrip() {
  while (SizeOfSign(".frozen") >= 0) usleep(10'000);
  if (const off_t delay = SizeOfSign(".delay"); delay > 0) usleep(delay * 1000);
  return SizeOfSign(".gone") < 0;
}

bool SeemsAbsent(const std::string& path) {
  const std::lock_guard lock(TheMount().mutex);
  return TheMount().absent.contains(path);
}

void NoteAbsent(const std::string& path) {
  const std::lock_guard lock(TheMount().mutex);
  TheMount().absent.insert(path);
}

void ForgetAbsent(const std::string& prefix) {
  const std::lock_guard lock(TheMount().mutex);
  std::set<std::string>& absent = TheMount().absent;
  absent.erase(absent.lower_bound(prefix), absent.lower_bound(prefix + "\x7f"));
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & (O_CREAT | O_TMPFILE)) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (!IsMounted(path)) return openat(AT_FDCWD, path, flags, mode);
  if (SeemsAbsent(path)) return Fail(ENOENT);
  if (!RoundTrip()) return Fail(EIO);
  if ((flags & O_CREAT) != 0 && SizeOfSign(".full") >= 0) return Fail(ENOSPC);
  const int fd = openat(AT_FDCWD, path, flags, mode);
  const int error = errno;
  if ((flags & O_DIRECTORY) != 0) {
    ForgetAbsent(path);
  } else if (fd >= 0) {
    RoundTrip();  // To read or write it.
  } else if (error == ENOENT && (flags & O_CREAT) == 0) {
    NoteAbsent(path);
  }
  return fd < 0 ? Fail(error) : fd;
}

int access(const char* path, int mode) noexcept {
  if (IsMounted(path) && SeemsAbsent(path)) return Fail(ENOENT);
  if (IsMounted(path) && !RoundTrip()) return Fail(EIO);
  return static_cast<int>(syscall(SYS_access, path, mode));
}

int link(const char* from, const char* to) noexcept {
  if (!IsMounted(to)) return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
  if (!RoundTrip()) return Fail(EIO);
  ForgetAbsent(to);
  const int result = linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
  return result == 0 && ++TheMount().links % 3 == 0 ? Fail(EEXIST) : result;
}

int rename(const char* from, const char* to) noexcept {
  if (IsMounted(to) && !RoundTrip()) return Fail(EIO);
  if (IsMounted(to)) ForgetAbsent(to);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char* path) noexcept {
  return IsMounted(path) && !RoundTrip() ? Fail(EIO) : unlinkat(AT_FDCWD, path, 0);
}

}  // extern "C"
