#ifndef CUJIT_SERVER_TOOLKIT_PATH_WATCH_H_
#define CUJIT_SERVER_TOOLKIT_PATH_WATCH_H_

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/files.h"

namespace cujit::toolkit {

// Tells in one system call that none of many paths has changed. Thread-safe.
//
//   1. e = Epoch();   2. Add each path, then look at it;   3. later, Epoch() == e: nothing changed.
//
// It is exact, because the kernel queues an inotify event before the call that made the change
// returns. Only a write through mmap to a file that stays open escapes it.
class PathWatch {
 public:
  PathWatch();

  // Rises when something that was added may have changed. All must then be added again.
  uint64_t Epoch();

  // Watches what an absolute path names, or its absence, and every folder and symbolic link on the
  // way. A `*` in the last component watches the names that match. False if it cannot, as on a
  // network file system: the caller must then look every time.
  bool Add(std::string_view path);

 private:
  struct Folder {
    absl::flat_hash_set<std::string> names;
    absl::flat_hash_set<std::string> patterns;
  };

  // Moves `real` on from the folder it names, by `path`. Empty when the path leads nowhere.
  bool Walk(std::string& real, std::string_view path, int depth);
  bool WatchName(const std::string& folder, std::string_view name);
  bool DrainEvents();

  const UniqueFd events_;
  const UniqueFd mounts_;
  std::mutex mutex_;
  uint64_t epoch_ = 1;
  absl::flat_hash_map<std::string, int> watches_;  // By real path of a folder; -1 if impossible.
  absl::flat_hash_map<int, Folder> folders_;
  absl::flat_hash_set<int> files_;
  absl::flat_hash_set<std::string> subfolders_;  // Real paths already walked through.
};

}  // namespace cujit::toolkit

#endif  // CUJIT_SERVER_TOOLKIT_PATH_WATCH_H_
