#include "tests/support/fake_tier.h"

#include <algorithm>

#include "base/status.h"

namespace cujit::testing {
namespace {

using cache::EntryPtr;
using cache::Key;

std::string NameOf(const Key& key) { return key.digest().Hex(); }

}  // namespace

absl::StatusOr<EntryPtr> FakeTier::Find(const Key& key, cache::ManifestCheck holds) {
  for (const EntryPtr& entry : EntriesOf(key)) {
    CUJIT_ASSIGN_OR_RETURN(const bool matches, holds(*entry->manifest));
    if (matches) return entry;
  }
  return nullptr;
}

bool FakeTier::Insert(const Key& key, const EntryPtr& entry) {
  return Put(key, entry, /*replace=*/true);
}

void FakeTier::InsertCopy(const Key& key, const EntryPtr& entry) {
  Put(key, entry, /*replace=*/false);
}

bool FakeTier::Put(const Key& key, const EntryPtr& entry, bool replace) {
  const MutexLock lock(mutex_);
  if (refuses_) return false;
  std::vector<EntryPtr>& entries = entries_[NameOf(key)];
  const auto same = std::ranges::find(entries, entry->manifest, &cache::Entry::manifest);
  if (same != entries.end() && !replace) return true;
  if (same != entries.end()) entries.erase(same);
  entries.insert(entries.begin(), entry);
  if (entries.size() > cache::kMaxEntriesOfAKey) entries.pop_back();
  ++changes_;
  changed_.notify_all();
  return true;
}

void FakeTier::NoteUse(const Key& /*key*/, const cache::Entry& /*entry*/) {
  const MutexLock lock(mutex_);
  ++uses_noted_;
}

EntryPtr FakeTier::FindOrLease(const Key& key, absl::FunctionRef<EntryPtr()> find,
                               const std::stop_token& stop, Lease& lease) {
  while (true) {
    MutexLock lock(mutex_);
    const uint64_t seen = changes_;
    lock.Unlock();
    if (EntryPtr entry = find(); entry != nullptr || stop.stop_requested()) return entry;
    lock.Lock();
    const auto holder = leased_.find(NameOf(key));
    if (holder == leased_.end() || holder->second == kThisNode) {
      lease = Grant(key, kThisNode);
      lock.Unlock();
      return find();  // Its last holder may have just finished.
    }
    ++lease_waiters_;
    changed_.notify_all();
    changed_.wait(mutex_, stop,
                  [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return changes_ != seen; });
    --lease_waiters_;
  }
}

std::vector<EntryPtr> FakeTier::EntriesOf(const Key& key) {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(NameOf(key));
  return found == entries_.end() ? std::vector<EntryPtr>() : found->second;
}

bool FakeTier::IsEmpty() {
  const MutexLock lock(mutex_);
  return entries_.empty();
}

int FakeTier::uses_noted() {
  const MutexLock lock(mutex_);
  return uses_noted_;
}

void FakeTier::Clear() {
  const MutexLock lock(mutex_);
  entries_.clear();
}

void FakeTier::RefuseInserts() {
  const MutexLock lock(mutex_);
  refuses_ = true;
}

FakeTier::Lease FakeTier::TryLease(const Key& key) {
  const MutexLock lock(mutex_);
  return Grant(key, kAnotherNode);
}

FakeTier::Lease FakeTier::Grant(const Key& key, Node node) {
  if (!leased_.try_emplace(NameOf(key), node).second) return nullptr;
  return Lease(this, [this, name = NameOf(key)](void* /*tier*/) {
    const MutexLock release_lock(mutex_);
    leased_.erase(name);
    ++changes_;
    changed_.notify_all();
  });
}

bool FakeTier::IsLeased(const Key& key) {
  const MutexLock lock(mutex_);
  return leased_.contains(NameOf(key));
}

void FakeTier::AwaitLeaseWaiter() {
  const MutexLock lock(mutex_);
  while (lease_waiters_ == 0) changed_.wait(mutex_);
}

}  // namespace cujit::testing
