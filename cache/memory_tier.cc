#include "cache/memory_tier.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace cujit::cache {
namespace {

constexpr size_t kOverhead = 512;

size_t SizeOf(const Entry& entry) {
  return entry.outcome.ByteSizeLong() + entry.label.ByteSizeLong() + kOverhead;
}

}  // namespace

absl::StatusOr<EntryPtr> MemoryTier::Find(const Key& key, ManifestCheck holds) {
  absl::InlinedVector<EntryPtr, 4> entries;
  {
    const ReaderLock lock(mutex_);
    const auto found = by_hash_.find(key.hash());
    if (found == by_hash_.end() || found->second->key != key) return nullptr;
    entries.assign(found->second->entries.begin(), found->second->entries.end());
  }
  for (EntryPtr& entry : entries) {
    CUJIT_ASSIGN_OR_RETURN(const bool matches, holds(*entry->manifest));
    if (!matches) continue;
    if (const uint64_t now = insertions_; entry->used_in_memory != now) {
      entry->used_in_memory = now;
      MoveToFront(key);
    }
    return std::move(entry);
  }
  return nullptr;
}

void MemoryTier::MoveToFront(const Key& key) {
  const WriterLock lock(mutex_);
  if (const auto found = by_hash_.find(key.hash()); found != by_hash_.end())
    items_.splice(items_.begin(), items_, found->second);
}

bool MemoryTier::Insert(const Key& key, const EntryPtr& entry) {
  return Put(key, entry, /*replace=*/true);
}

void MemoryTier::InsertCopy(const Key& key, const EntryPtr& entry) {
  Put(key, entry, /*replace=*/false);
}

bool MemoryTier::Put(const Key& key, const EntryPtr& entry, bool replace) {
  if (SizeOf(*entry) + key.size() > max_bytes_ / 4) {
    if (replace) Erase(key.hash());
    return false;
  }
  const WriterLock lock(mutex_);
  ++insertions_;
  if (const auto found = by_hash_.find(key.hash()); found == by_hash_.end()) {
    items_.push_front({key});
    by_hash_.emplace(items_.front().key.hash(), items_.begin());
    bytes_ += key.size();
  } else if (found->second->key == key) {
    items_.splice(items_.begin(), items_, found->second);
  } else {
    return false;
  }

  std::vector<EntryPtr>& entries = items_.front().entries;
  auto leaving = std::ranges::find(entries, entry->manifest, &Entry::manifest);
  if (leaving != entries.end() && !replace) return true;
  if (leaving == entries.end() && entries.size() == kMaxEntriesOfAKey) --leaving;
  Charge(*entry);
  if (leaving != entries.end()) {
    Refund(**leaving);
    entries.erase(leaving);
  }
  entries.insert(entries.begin(), entry);
  while (bytes_ > max_bytes_) Remove(std::prev(items_.end()));
  return !items_.empty();
}

void MemoryTier::Charge(const Entry& entry) {
  ManifestUse& use = manifests_[entry.manifest.get()];
  if (use.entries++ == 0) {
    use.bytes = entry.manifest->record().SpaceUsedLong();
    bytes_ += use.bytes;
  }
  bytes_ += SizeOf(entry);
}

void MemoryTier::Refund(const Entry& entry) {
  const auto use = manifests_.find(entry.manifest.get());
  if (--use->second.entries == 0) {
    bytes_ -= use->second.bytes;
    manifests_.erase(use);
  }
  bytes_ -= SizeOf(entry);
}

void MemoryTier::Remove(Items::iterator item) {
  for (const EntryPtr& entry : item->entries) Refund(*entry);
  bytes_ -= item->key.size();
  by_hash_.erase(item->key.hash());
  items_.erase(item);
}

void MemoryTier::Erase(std::string_view hash) {
  const WriterLock lock(mutex_);
  if (const auto found = by_hash_.find(hash); found != by_hash_.end()) Remove(found->second);
}

void MemoryTier::Clear() {
  const WriterLock lock(mutex_);
  while (!items_.empty()) Remove(items_.begin());
}

}  // namespace cujit::cache
