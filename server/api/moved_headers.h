// The same headers under another -I folder, as in a new build folder or install prefix, give NVRTC
// the same result unless the folder's name has a part in it. So each new result is kept a second
// time, with "<place N>" for each folder in its key and its manifest, and a request that misses
// looks for such a copy. A folder whose name may matter is pinned: the copy holds only under that
// name. The compiler always sees the real folders.
#ifndef CUJIT_SERVER_API_MOVED_HEADERS_H_
#define CUJIT_SERVER_API_MOVED_HEADERS_H_

#include <string>
#include <vector>

#include "cache/disk_tier.h"
#include "server/engine/engine.h"

namespace cujit::api {

class MovedHeaders {
 public:
  MovedHeaders(engine::Engine& engine, const engine::Task& task,
               const engine::Requester& requester);

  struct Copy {
    cache::Key key;
    cache::EntryPtr entry;
  };

  // The copy that holds for the requester, if there is one.
  absl::StatusOr<std::optional<Copy>> FindCopy() const;
  // To explain a miss: what the copies were made from, under the requester's own folders.
  std::vector<cache::DiskTier::Origin> OriginsOfCopies(cache::DiskTier& disk) const;
  // If a copy holds for the requester, stores it as the task's own entry and says so.
  absl::StatusOr<bool> Adopt();
  // Keeps the copy of a new entry, which has been stored under `key`.
  void KeepCopy(const cache::Key& key, const cache::Entry& entry);

 private:
  class Files;

  engine::Task HiddenTask() const;
  std::string Hide(std::string_view path) const;
  // Null if a folder is pinned to another name.
  std::shared_ptr<const cache::Manifest> Show(const cache::Manifest& hidden) const;
  // One for each folder. Nothing if a header cannot be read again.
  std::optional<std::vector<bool>> FindPinned(const cache::Entry& entry) const;

  engine::Engine& engine_;
  const engine::Task& task_;
  const engine::Requester& requester_;
  // Those that lie in no other. Empty if the task's result cannot move.
  std::vector<std::string_view> folders_;
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_MOVED_HEADERS_H_
