#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

namespace cujit {
namespace {

int64_t Nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

}  // namespace

FileStamp FileStamp::Of(const struct stat& info) {
  return {info.st_dev, info.st_ino, info.st_size, Nanoseconds(info.st_mtim),
          Nanoseconds(info.st_ctim)};
}

FileStamp FileStamp::Of(const std::string& path) {
  struct stat info;
  return stat(path.c_str(), &info) == 0 ? Of(info) : FileStamp{};
}

bool FileStamp::Settled() const {
  return absl::Now() - absl::FromUnixNanos(changed_ns) > absl::Seconds(2);
}

absl::Status ErrnoError(std::string_view what) { return absl::ErrnoToStatus(errno, what); }

absl::StatusOr<std::string> ReadAll(int fd, std::string_view name, size_t limit) {
  std::string data;
  char buffer[64 * 1024];
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof buffer));
    if (count < 0) return ErrnoError(absl::StrCat("cannot read ", name));
    if (count == 0) return data;
    data.append(buffer, count);
    if (data.size() > limit) {
      return absl::ResourceExhaustedError(
          absl::StrCat(name, " is larger than the limit of ", limit, " bytes"));
    }
  }
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit) {
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd.valid()) return ErrnoError("cannot read " + path);
  return ReadAll(fd.get(), path, limit);
}

absl::StatusOr<std::string> ReadSecret(const std::string& path) {
  CUJIT_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 1 << 20));
  const std::string_view secret =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (secret.empty()) return absl::InvalidArgumentError(path + " is empty");
  return std::string(secret);
}

absl::Status WriteAll(int fd, std::string_view name, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, data.data(), data.size()));
    if (count < 0) return ErrnoError(absl::StrCat("cannot write ", name));
    data.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status ReplaceFile(const std::string& path, std::string_view data) {
  return ReplaceFileWith(path, [&](int fd) { return WriteAll(fd, path, data); });
}

absl::Status ReplaceFileWith(const std::string& path,
                             absl::FunctionRef<absl::Status(int fd)> write) {
  const std::string failure = "cannot write " + path;
  struct stat old;
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const UniqueFd fd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    return fd.valid() ? write(fd.get()) : ErrnoError(failure);
  }

  std::error_code error;
  std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) target = path;
  static std::atomic<uint64_t> serial;
  std::string temporary;
  UniqueFd fd;
  do {
    temporary = target.parent_path() / absl::StrCat(".cujit-", getpid(), "-", serial++);
    fd.Reset(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  } while (!fd.valid() && errno == EEXIST);
  if (!fd.valid()) return ErrnoError(failure);

  if (exists) fchmod(fd.get(), old.st_mode & ALLPERMS);
  absl::Status status = write(fd.get());
  if (status.ok() && (close(fd.Release()) != 0 || rename(temporary.c_str(), target.c_str()) != 0)) {
    status = ErrnoError(failure);
  }
  if (!status.ok()) unlink(temporary.c_str());
  return status;
}

std::string ProgramFolder() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
}

std::string GetEnv(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace cujit
