#include "cache/memory_tier.h"

#include <utility>

namespace cujit::cache {

std::shared_ptr<const void> MemoryTier::FindObject(std::string_view key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  items_.splice(items_.begin(), items_, found->second);
  return found->second->object;
}

void MemoryTier::Insert(std::string_view key, std::shared_ptr<const void> object, size_t bytes) {
  constexpr size_t kItemOverhead = 256;
  bytes += kItemOverhead;
  const std::lock_guard lock(mutex_);
  EraseLocked(key);
  if (bytes > max_bytes_ / 4) return;
  while (bytes_ + bytes > max_bytes_) EraseLocked(items_.back().key);
  items_.push_front({std::string(key), std::move(object), bytes});
  by_key_.emplace(items_.front().key, items_.begin());
  bytes_ += bytes;
}

void MemoryTier::Erase(std::string_view key) {
  const std::lock_guard lock(mutex_);
  EraseLocked(key);
}

void MemoryTier::EraseLocked(std::string_view key) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return;
  const auto item = found->second;
  by_key_.erase(found);
  bytes_ -= item->bytes;
  items_.erase(item);
}

void MemoryTier::Clear() {
  const std::lock_guard lock(mutex_);
  by_key_.clear();
  items_.clear();
  bytes_ = 0;
}

}  // namespace cujit::cache
