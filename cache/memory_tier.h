#ifndef CUJIT_CACHE_MEMORY_TIER_H_
#define CUJIT_CACHE_MEMORY_TIER_H_

#include <cstddef>
#include <list>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "cache/tier.h"

namespace cujit::cache {

// The most recently used entries, ready to serve. It never waits for anything but `holds`.
class MemoryTier : public Tier {
 public:
  explicit MemoryTier(size_t max_bytes) : max_bytes_(max_bytes) {}

  absl::StatusOr<EntryPtr> Find(const Key& key, ManifestCheck holds) override;
  // An entry that would push out much of the tier is not kept.
  bool Insert(const Key& key, const EntryPtr& entry) override;
  void InsertCopy(const Key& key, const EntryPtr& entry) override;

  // `hash` is a Key's.
  void Erase(std::string_view hash);
  void Clear();

 private:
  struct Item {
    Key key;
    std::vector<EntryPtr> entries;  // Newest first.
  };
  using Items = std::list<Item>;
  // Entries share manifests, so each is counted once.
  struct ManifestUse {
    size_t entries = 0;
    size_t bytes = 0;
  };

  bool Put(const Key& key, const EntryPtr& entry, bool replace);
  void MoveToFront(const Key& key);
  void Charge(const Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Refund(const Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Remove(Items::iterator item) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t max_bytes_;
  // Only an insertion evicts, so an entry's uses between two of them need to be noted only once.
  std::atomic<uint64_t> insertions_ = 1;

  SharedMutex mutex_;
  Items items_ ABSL_GUARDED_BY(mutex_);  // Most recently used first.
  absl::flat_hash_map<std::string_view, Items::iterator> by_hash_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const Manifest*, ManifestUse> manifests_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_MEMORY_TIER_H_
