#include "server/worker/virtual_files.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "absl/strings/strip.h"
#include "base/files.h"
#include "proto/places.h"
#include "server/worker/backend.h"

namespace cujit::worker {
namespace {

std::atomic<VirtualFiles*> active = nullptr;

// NVRTC joins a relative path to the working directory and cancels each ".." against a name there.
// Where that folder is made up, it is deep enough to tell how many were cancelled.
constexpr int kNeutralDepth = 32;
constexpr std::string_view kNeutralLevel = "/.cujit";

// A path that was made from such a folder, as the relative path it was.
std::string WithoutNeutralFolder(std::string_view path) {
  if (!absl::ConsumePrefix(&path, kNeutralFolder)) return std::string(path);
  int cancelled = kNeutralDepth;
  while (cancelled > 0 && absl::ConsumePrefix(&path, kNeutralLevel)) --cancelled;
  std::string relative = cancelled == 0 ? "." : "..";
  while (--cancelled > 0) relative += "/..";
  return std::string(absl::StripPrefix(relative.append(path), "./"));
}

const FileReply* Look(const char* path, bool for_content) {
  VirtualFiles* files = active;
  return files == nullptr ? nullptr : files->Find(path, for_content);
}

// Null unless `path` is a file of the job's precompiled header.
VirtualFiles* PchOwner(const char* path) {
  VirtualFiles* files = active;
  return files != nullptr && files->IsPchFile(path) ? files : nullptr;
}

int Fail(int error) {
  errno = error;
  return -1;
}

int Stat(const char* path, struct stat* info, int flags) {
  if (const VirtualFiles* files = PchOwner(path)) return files->StatPchFile(path, info);
  const FileReply* file = Look(path, /*for_content=*/false);
  if (file == nullptr)
    return static_cast<int>(syscall(SYS_newfstatat, AT_FDCWD, path, info, flags));
  if (file->error() == ENOENT) return Fail(ENOENT);
  *info = {};
  info->st_dev = 1;
  info->st_ino = file->inode();
  info->st_mode = file->directory() ? S_IFDIR | 0555 : S_IFREG | 0444;
  info->st_nlink = 1;
  info->st_size = static_cast<off_t>(file->data().size());
  return 0;
}

int OpenVirtual(const FileReply& file, bool for_writing) {
  if (for_writing) return Fail(EROFS);
  if (file.error() != 0) return Fail(file.error());
  if (file.directory()) return Fail(EISDIR);
  UniqueFd fd(memfd_create("virtual", MFD_CLOEXEC));
  const timespec never[2] = {};
  if (!fd.valid() || !WriteAll(fd.get(), "", file.data()).ok() || futimens(fd.get(), never) != 0 ||
      lseek(fd.get(), 0, SEEK_SET) != 0) {
    // An error here would pass for an absent header.
    std::perror("cannot serve a header from memory");
    std::abort();
  }
  return fd.Release();
}

FILE* OpenStream(const char* path, const char* mode) {
  if (VirtualFiles* files = PchOwner(path)) return fdopen(files->OpenPchFile(path), mode);
  const FileReply* file = Look(path, /*for_content=*/true);
  if (file == nullptr) {
    static auto* const real = reinterpret_cast<decltype(&fopen)>(dlsym(RTLD_NEXT, "fopen64"));
    return real(path, mode);
  }
  const int fd = OpenVirtual(*file, std::strpbrk(mode, "wa+") != nullptr);
  return fd < 0 ? nullptr : fdopen(fd, "r");
}

int Open(const char* path, int flags, va_list rest) {
  if (VirtualFiles* files = PchOwner(path)) return files->OpenPchFile(path);
  const FileReply* file = Look(path, /*for_content=*/true);
  if (file != nullptr) return OpenVirtual(*file, (flags & (O_ACCMODE | O_CREAT)) != O_RDONLY);
  return openat(AT_FDCWD, path, flags, va_arg(rest, mode_t));
}

}  // namespace

VirtualFiles::VirtualFiles(const Job& job, int pch, Ask ask)
    : job_(job),
      pch_(pch),
      pch_exists_(job.pch() == PCH_ROLE_USE),
      ask_(std::move(ask)),
      in_memory_{"__nv_nvrtc_builtin_header.h", "__nv_name_map"} {
  absent_.set_error(ENOENT);
  working_directory_ = job.working_directory();
  if (working_directory_ == kNeutralFolder && !job.records_places() &&
      job.output() != v1::KIND_LTOIR) {
    for (int i = 0; i < kNeutralDepth; ++i) working_directory_ += kNeutralLevel;
  }
  if (job.backend() == v1::BACKEND_NVRTC && !job.records_places()) {
    in_memory_.insert(job.inputs(0).name());
    for (const v1::Header& header : job.inputs(0).headers()) in_memory_.insert(header.name());
  }
  active = this;
}

VirtualFiles::~VirtualFiles() { active = nullptr; }

// The second is NVRTC's scratch file, which it unlinks at once.
bool VirtualFiles::IsPchFile(std::string_view path) const {
  return pch_ >= 0 && (path == kPchPath || path == "/tmp/edg0_" + std::to_string(getpid()));
}

int VirtualFiles::StatPchFile(std::string_view path, struct stat* info) const {
  return path == kPchPath && pch_exists_ ? fstat(pch_, info) : Fail(ENOENT);
}

int VirtualFiles::OpenPchFile(std::string_view path) {
  if (path != kPchPath) return memfd_create("scratch", MFD_CLOEXEC);
  pch_exists_ = true;
  lseek(pch_, 0, SEEK_SET);
  return fcntl(pch_, F_DUPFD_CLOEXEC, 0);
}

const FileReply* VirtualFiles::Find(const char* path, bool for_content) {
  const std::string_view name = path;
  // The driver talks to its kernel module through these.
  if (job_.backend() == v1::BACKEND_DRIVER &&
      (name.starts_with("/dev/nvidia") || name.starts_with("/proc/") ||
       name.starts_with("/sys/")) &&
      name.find("..") == std::string_view::npos) {
    return nullptr;
  }
  const std::lock_guard lock(mutex_);
  if (const auto found = known_.find(name); found != known_.end()) return &found->second;
  if (name.empty() || (!for_content && in_memory_.contains(name))) return &absent_;
  return &known_
              .emplace(name, ask_(working_directory_ == job_.working_directory()
                                      ? path
                                      : WithoutNeutralFolder(name)))
              .first->second;
}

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

int HookUnlink(const char* path) {
  if (active == nullptr) return unlinkat(AT_FDCWD, path, 0);
  return PchOwner(path) != nullptr ? 0 : Fail(EROFS);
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
  const FileReply* file = Look(path, /*for_content=*/false);
  if (file == nullptr) return faccessat(AT_FDCWD, path, mode, 0);
  if (file->error() != 0) return Fail(file->error());
  return (mode & W_OK) != 0 ? Fail(EROFS) : 0;
}

char* HookGetcwd(char* buffer, size_t size) {
  const VirtualFiles* files = active;
  // Outside a job the worker is in the root folder.
  const char* folder = files == nullptr ? "/" : files->working_directory().c_str();
  if (buffer == nullptr) return strdup(folder);
  const size_t needed = std::strlen(folder) + 1;
  if (needed > size) {
    errno = ERANGE;
    return nullptr;
  }
  return static_cast<char*>(std::memcpy(buffer, folder, needed));
}

}  // extern "C"

}  // namespace cujit::worker
