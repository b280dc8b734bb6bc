#ifndef CUJIT_CLIENT_COMMON_DISK_H_
#define CUJIT_CLIENT_COMMON_DISK_H_

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>
#include "base/unique_fd.h"

namespace cujit::common {

// As cujit.v1.File, with its numbers for the types.
struct DiskFile {
  enum Type { kAbsent = 1, kRegular, kDirectory, kUnreadable, kRefused };

  Type type = kAbsent;
  std::string data;
  uint64_t device = 0;
  uint64_t inode = 0;
  std::string reason;
  uint64_t stamp = 0;
};

// This process's files, as it shows them to a daemon in one answer. It remembers what it has found
// of folders, so it must not be kept for another. For one thread.
class Disk {
 public:
  // Relative paths start at `working_directory`, or at this process's if that is empty.
  explicit Disk(std::string working_directory);

  // From now on refuses every path that, with links resolved, is not one of these or under one.
  void Restrict(const std::vector<std::string>& roots);

  DiskFile Read(std::string_view path);

  // The same without a file's data, for a file of any size. Its stamp also holds between processes.
  DiskFile Look(std::string_view path);

  // With links resolved as far as it exists. Empty if that cannot be done.
  const std::string& RealPathOf(std::string_view path) { return Resolve(path).real; }
  bool IsAbsent(std::string_view path) { return Resolve(path).absent; }

  // Whether Read would give what it gave with that stamp.
  bool Unchanged(std::string_view path, uint64_t stamp);

 private:
  struct Place {
    // With links resolved as far as it exists. Empty if that cannot be done.
    std::string real;
    bool absent = false;
  };
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  const Place& Resolve(std::string_view path);
  bool IsUnderARoot(std::string_view real) const;
  bool MayShow(std::string_view path);
  // Good until the next call.
  const char* FullPath(std::string_view path);
  int LinkStatus(std::string_view path, struct stat& info);
  uint64_t StampOf(const struct stat& info, bool on_network) const;
  DiskFile Open(std::string_view path, bool with_data);
  DiskFile OpenRegular(const char* path, bool with_data) const;

  const std::string working_directory_;
  const uint64_t user_;
  bool restricted_ = false;
  std::vector<std::string> roots_;
  std::unordered_map<std::string, Place, Hash, std::equal_to<>> places_;
  std::string full_path_;
  // Of the last path that LinkStatus was given. It is opened when it comes again.
  std::string last_folder_;
  UniqueFd last_folder_fd_;
};

// The values of an NVRTC flag: `names` are its spellings, and a one-letter one may be joined to its
// value.
std::vector<std::string> ValuesOfFlag(const std::vector<std::string_view>& flags,
                                      std::initializer_list<std::string_view> names);

// What a compile may show to another user's daemon: its working directory, the folder in its name,
// and the include folders and pre-included files in its flags.
std::vector<std::string> RootsOf(std::string_view name, const std::vector<std::string_view>& flags);

// Whether a program's name has a folder that does not exist: see cujit.v1.Input.folder_absent. CuPy
// names every program after a temporary folder that it has already deleted, and would never hit.
bool FolderIsAbsent(std::string_view name, const std::string& working_directory);

}  // namespace cujit::common

#endif  // CUJIT_CLIENT_COMMON_DISK_H_
