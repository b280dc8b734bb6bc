#ifndef CUJIT_CACHE_DISK_TIER_H_
#define CUJIT_CACHE_DISK_TIER_H_

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "cache/store.h"
#include "cache/tier.h"

namespace cujit::cache {

// Entries as records in the Store. Equal outputs and equal manifests are stored once.
class DiskTier : public Tier {
 public:
  struct Options {
    std::string path;
    uint64_t max_bytes = 0;
    // Told the hash of each key that is evicted, and when all have gone.
    std::function<void(std::string_view hash)> on_evict = [](std::string_view) {};
    std::function<void()> on_reset = [] {};
  };

  // What an entry was made from, and for whom.
  struct Origin {
    std::shared_ptr<const Manifest> manifest;
    std::optional<uint32_t> uid;
  };

  explicit DiskTier(Options options);

  absl::StatusOr<EntryPtr> Find(const Key& key, ManifestCheck holds) override;
  bool Insert(const Key& key, const EntryPtr& entry) override;
  void NoteUse(const Key& key, const Entry& entry) override;
  std::optional<std::string> FindOutput(const Digest& digest) override;

  // Of each entry that the key has, newest first.
  std::vector<Origin> Origins(const Key& key);

  Store& store() { return store_; }

 private:
  // Empty if the key has none.
  CandidateList ReadCandidates(const Key& key);
  std::shared_ptr<const Manifest> ReadManifest(const std::string& digest);

  Store store_;
  // Makes reading, changing and writing a key's list one step. A key's hash chooses the mutex.
  std::array<Mutex, 64> list_mutexes_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_DISK_TIER_H_
