#ifndef CUJIT_SERVER_TOOLKIT_PATH_WATCH_H_
#define CUJIT_SERVER_TOOLKIT_PATH_WATCH_H_

#include <cstdint>

#include <atomic>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/files.h"
#include "base/mutex.h"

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

  // An epoll set of the inotify events and the table of mounts. While neither is ready, asking it
  // touches nothing that the other sets share.
  struct Poller {
    // The table reports a change only once, so no two threads may ask at a time.
    Mutex mutex;
    UniqueFd set;
    UniqueFd mounts;
  };

  // Moves `real` on from the folder it names, by `path`. Empty when the path leads nowhere.
  bool Walk(std::string& real, std::string_view path, int depth)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WatchName(const std::string& folder, std::string_view name)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool DrainEvents() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Not valid if nothing can be watched.
  UniqueFd events_;
  Sharded<Poller> pollers_;
  // Twice the epoch, and one more while events that have been read may not yet have raised it.
  alignas(64) std::atomic<uint64_t> state_ = 2;
  Mutex mutex_;
  // By the real path of a folder; -1 if it cannot be watched.
  absl::flat_hash_map<std::string, int> watches_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<int, Folder> folders_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<int> files_ ABSL_GUARDED_BY(mutex_);
  // The real paths that have been walked through.
  absl::flat_hash_set<std::string> subfolders_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::toolkit

#endif  // CUJIT_SERVER_TOOLKIT_PATH_WATCH_H_
