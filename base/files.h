#ifndef CUJIT_BASE_FILES_H_
#define CUJIT_BASE_FILES_H_

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "base/unique_fd.h"

namespace cujit {

// What `stat` says that changes whenever a file does.
struct FileStamp {
  static FileStamp Of(const struct stat& info);
  // All zero where there is no such file.
  static FileStamp Of(const std::string& path);

  // Two writes close together can leave the same stamp, so it vouches only for an older file.
  bool Settled() const;

  bool IsSameFile(const FileStamp& other) const {
    return device == other.device && inode == other.inode;
  }
  bool operator==(const FileStamp&) const = default;

  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;
};

// The current errno as a status: "what: No such file or directory".
absl::Status ErrnoError(std::string_view what);

// Reads to the end. More than `limit` bytes is RESOURCE_EXHAUSTED. `name` is for errors.
absl::StatusOr<std::string> ReadAll(int fd, std::string_view name, size_t limit = SIZE_MAX);
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit = SIZE_MAX);

// A token, a password or a key, without the byte order mark and blank ends that editors leave.
absl::StatusOr<std::string> ReadSecret(const std::string& path);

absl::Status WriteAll(int fd, std::string_view name, std::string_view data);

// Replaces the file in one step, so a failure leaves the old one whole. Follows a symbolic link,
// keeps the mode of an existing file, and writes straight to a device or a pipe.
absl::Status ReplaceFile(const std::string& path, std::string_view data);
// The same, for contents that `write` gives a piece at a time.
absl::Status ReplaceFileWith(const std::string& path,
                             absl::FunctionRef<absl::Status(int fd)> write);

// The folder that holds the running program.
std::string ProgramFolder();

// An environment variable's value, empty when unset.
std::string GetEnv(const char* name);

}  // namespace cujit

#endif  // CUJIT_BASE_FILES_H_
