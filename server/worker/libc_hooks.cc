// The C library's functions through which vendor libraries reach files. The worker is linked so
// that they call these, which answer from VirtualFiles during a job.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "base/files.h"
#include "server/worker/virtual_files.h"

namespace cujit::worker {
namespace {

using Node = VirtualFiles::Node;

const Node* Look(const char* path, bool for_content) {
  VirtualFiles* files = VirtualFiles::Active();
  return files == nullptr ? nullptr : files->Find(path, for_content);
}

// Null unless `path` is the job's attachment or a scratch file.
VirtualFiles* OwnerOfWritable(const char* path) {
  VirtualFiles* files = VirtualFiles::Active();
  return files != nullptr && files->IsWritable(path) ? files : nullptr;
}

int Fail(int error) {
  errno = error;
  return -1;
}

int RefuseWrite() { return Fail(VirtualFiles::Active()->RefuseWrite()); }

int Stat(const char* path, struct stat* info, int flags) {
  if (const VirtualFiles* files = OwnerOfWritable(path)) {
    const int fd = files->ExistingWritable(path);
    return fd < 0 ? Fail(ENOENT) : fstat(fd, info);
  }
  const Node* file = Look(path, /*for_content=*/false);
  if (file == nullptr)
    return static_cast<int>(syscall(SYS_newfstatat, AT_FDCWD, path, info, flags));
  if (file->error == ENOENT) return Fail(ENOENT);
  *info = {};
  info->st_dev = 1;
  info->st_ino = file->inode;
  info->st_mode = file->directory ? S_IFDIR | 0555 : S_IFREG | 0444;
  info->st_nlink = 1;
  info->st_size = static_cast<off_t>(file->data.size());
  return 0;
}

int OpenVirtual(const Node& file, bool for_writing) {
  if (for_writing) return RefuseWrite();
  if (file.error != 0) return Fail(file.error);
  if (file.directory) return Fail(EISDIR);
  UniqueFd fd(memfd_create("virtual", MFD_CLOEXEC));
  const timespec never[2] = {};
  if (!fd.valid() || !WriteAll(fd.get(), "", file.data).ok() || futimens(fd.get(), never) != 0 ||
      lseek(fd.get(), 0, SEEK_SET) != 0) {
    // An error here would pass for an absent header.
    std::perror("cannot serve a header from memory");
    std::abort();
  }
  return fd.Release();
}

FILE* OpenStream(const char* path, const char* mode) {
  if (VirtualFiles* files = OwnerOfWritable(path)) return fdopen(files->OpenWritable(path), mode);
  const Node* file = Look(path, /*for_content=*/true);
  if (file == nullptr) {
    static auto* const real = reinterpret_cast<decltype(&fopen)>(dlsym(RTLD_NEXT, "fopen64"));
    return real(path, mode);
  }
  const int fd = OpenVirtual(*file, std::strpbrk(mode, "wa+") != nullptr);
  return fd < 0 ? nullptr : fdopen(fd, "r");
}

int Open(const char* path, int flags, va_list rest) {
  if (VirtualFiles* files = OwnerOfWritable(path)) return files->OpenWritable(path);
  const Node* file = Look(path, /*for_content=*/true);
  if (file != nullptr) return OpenVirtual(*file, (flags & (O_ACCMODE | O_CREAT)) != O_RDONLY);
  return openat(AT_FDCWD, path, flags, va_arg(rest, mode_t));
}

}  // namespace

// The labels give these the C library's names without clashing with its declarations. Libraries
// built against glibc before 2.33 call the __xstat forms.
extern "C" {

int HookStat(const char* path, struct stat* info) asm("stat");
int HookStat64(const char* path, struct stat* info) asm("stat64");
int HookLstat(const char* path, struct stat* info) asm("lstat");
int HookXstat(int version, const char* path, struct stat* info) asm("__xstat");
int HookXstat64(int version, const char* path, struct stat* info) asm("__xstat64");
int HookLxstat(int version, const char* path, struct stat* info) asm("__lxstat");
FILE* HookFopen(const char* path, const char* mode) asm("fopen");
FILE* HookFopen64(const char* path, const char* mode) asm("fopen64");
int HookOpen(const char* path, int flags, ...) asm("open");
int HookAccess(const char* path, int mode) asm("access");
char* HookGetcwd(char* buffer, size_t size) asm("getcwd");
int HookUnlink(const char* path) asm("unlink");
int HookRemove(const char* path) asm("remove");
int HookMkstemp(char* pattern) asm("mkstemp");
int HookMkstemp64(char* pattern) asm("mkstemp64");
pid_t HookGetpid() asm("getpid");

int HookMkstemp(char* pattern) {
  if (VirtualFiles* files = OwnerOfWritable(pattern)) return files->OpenWritable(pattern);
  return VirtualFiles::Active() == nullptr ? mkostemp(pattern, 0) : RefuseWrite();
}
int HookMkstemp64(char* pattern) { return HookMkstemp(pattern); }

pid_t HookGetpid() {
  const VirtualFiles* files = VirtualFiles::Active();
  return files == nullptr || files->pid() == 0 ? static_cast<pid_t>(syscall(SYS_getpid))
                                               : files->pid();
}

int HookUnlink(const char* path) {
  if (VirtualFiles::Active() == nullptr) return unlinkat(AT_FDCWD, path, 0);
  return OwnerOfWritable(path) != nullptr ? 0 : RefuseWrite();
}
int HookRemove(const char* path) { return HookUnlink(path); }

int HookStat(const char* path, struct stat* info) { return Stat(path, info, 0); }
int HookStat64(const char* path, struct stat* info) { return Stat(path, info, 0); }
int HookLstat(const char* path, struct stat* info) { return Stat(path, info, AT_SYMLINK_NOFOLLOW); }
int HookXstat(int /*version*/, const char* path, struct stat* info) { return Stat(path, info, 0); }
int HookXstat64(int /*version*/, const char* path, struct stat* info) {
  return Stat(path, info, 0);
}
int HookLxstat(int /*version*/, const char* path, struct stat* info) {
  return HookLstat(path, info);
}
FILE* HookFopen(const char* path, const char* mode) { return OpenStream(path, mode); }
FILE* HookFopen64(const char* path, const char* mode) { return OpenStream(path, mode); }

int HookOpen(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = Open(path, flags, rest);
  va_end(rest);
  return fd;
}

int HookAccess(const char* path, int mode) {
  const Node* file = Look(path, /*for_content=*/false);
  if (file == nullptr) return faccessat(AT_FDCWD, path, mode, 0);
  if (file->error != 0) return Fail(file->error);
  return (mode & W_OK) != 0 ? RefuseWrite() : 0;
}

char* HookGetcwd(char* buffer, size_t size) {
  VirtualFiles* files = VirtualFiles::Active();
  if (files == nullptr) {
    static auto* const real = reinterpret_cast<decltype(&getcwd)>(dlsym(RTLD_NEXT, "getcwd"));
    return real(buffer, size);
  }
  const char* folder = files->TellWorkingDirectory().c_str();
  if (buffer == nullptr && size == 0) return strdup(folder);
  const size_t needed = std::strlen(folder) + 1;
  if (needed > size) {
    errno = ERANGE;
    return nullptr;
  }
  if (buffer == nullptr) buffer = static_cast<char*>(std::malloc(size));
  return buffer == nullptr ? nullptr : static_cast<char*>(std::memcpy(buffer, folder, needed));
}

}  // extern "C"

}  // namespace cujit::worker
