#ifndef CUJIT_CACHE_HELD_FOLDER_H_
#define CUJIT_CACHE_HELD_FOLDER_H_

#include <string>

#include "base/files.h"

namespace cujit::cache {

// A folder that one process has to itself, and reaches by a descriptor and not by its path.
//
// RocksDB opens its files by name for as long as it runs. If a daemon's folder is moved or cleaned,
// and another daemon starts in its place, the first would write into the second's store.
class HeldFolder {
 public:
  // Creates it, but not its parent. ABORTED while another has it.
  static absl::StatusOr<HeldFolder> Hold(const std::string& path);

  // A path that leads to this very folder, whatever becomes of its name.
  const std::string& alias() const { return alias_; }
  // The status with the folder's real path in place of the alias.
  absl::Status Readable(const absl::Status& status) const;

 private:
  UniqueFd folder_;
  std::string path_;
  std::string alias_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_HELD_FOLDER_H_
