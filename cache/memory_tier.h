#ifndef CUJIT_CACHE_MEMORY_TIER_H_
#define CUJIT_CACHE_MEMORY_TIER_H_

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace cujit::cache {

// The most recently used records, decoded. Thread-safe, and never holds its lock across I/O.
// A key's tag tells the type of its object.
class MemoryTier {
 public:
  explicit MemoryTier(size_t max_bytes) : max_bytes_(max_bytes) {}

  template <typename T>
  std::shared_ptr<const T> Find(std::string_view key) {
    return std::static_pointer_cast<const T>(FindObject(key));
  }

  // Replaces what `key` held. An object that would push out much of the tier is not kept.
  void Insert(std::string_view key, std::shared_ptr<const void> object, size_t bytes);
  void Erase(std::string_view key);
  void Clear();

 private:
  struct Item {
    std::string key;
    std::shared_ptr<const void> object;
    size_t bytes;
  };

  std::shared_ptr<const void> FindObject(std::string_view key);
  void EraseLocked(std::string_view key);

  const size_t max_bytes_;
  std::mutex mutex_;
  std::list<Item> items_;  // Most recent first.
  absl::flat_hash_map<std::string_view, std::list<Item>::iterator> by_key_;
  size_t bytes_ = 0;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_MEMORY_TIER_H_
