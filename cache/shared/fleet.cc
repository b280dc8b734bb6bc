#include "cache/shared/fleet.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace cujit::cache {
namespace {

constexpr size_t kWriters = 16;
constexpr size_t kOfferers = 8;
constexpr size_t kMostPendingBytes = 256 << 20;
constexpr size_t kMostRemembered = 100'000;
// In ticks of a second.
constexpr int kPeriod = 3600;
constexpr int kLongestPauseBetweenProbes = 8;

size_t MemoryOf(const Key& key, const Entry& entry) {
  constexpr size_t kOverhead = 1024;
  return key.size() + entry.outcome.ByteSizeLong() + kOverhead;
}

}  // namespace

Fleet::Fleet(std::unique_ptr<RecordStore> store, Options options)
    : store_(std::move(store), options.read_only),
      signer_(std::move(options.secret), options.lifetime),
      writers_(kWriters),
      offerers_(kOfferers),
      maintainer_([this](const std::stop_token& stop) { Maintain(stop); }) {}

absl::StatusOr<SharedTier::Found> Fleet::FindFirst(std::span<const Key* const> keys,
                                                   ManifestCheck holds, bool fresh) {
  absl::StatusOr<Found> found = records_.FindFirst(keys, holds, fresh);
  if (found.ok() && found->entry != nullptr) NoteShared(*keys[found->key], *found->entry);
  return found;
}

std::optional<std::string> Fleet::FindOutput(const Digest& digest) {
  return records_.FindOutput(digest);
}

std::unique_ptr<SharedTier::Lease> Fleet::NewLease(const Key& key) { return leases_.NewLease(key); }

bool Fleet::Insert(const Key& key, const EntryPtr& entry) {
  if (read_only() || !Queue(writers_, key, entry, /*only_if_lacking=*/false)) return false;
  NoteShared(key, *entry);
  return true;
}

void Fleet::Offer(const Key& key, const EntryPtr& entry) {
  if (!read_only() && entry->offered_to_fleet != period_ && NoteShared(key, *entry))
    Queue(offerers_, key, entry, /*only_if_lacking=*/true);
}

bool Fleet::NoteShared(const Key& key, const Entry& entry) {
  const MutexLock lock(mutex_);
  entry.offered_to_fleet = period_.load();
  if (shared_in_period_.size() >= kMostRemembered) shared_in_period_.clear();
  return shared_in_period_.insert(absl::HashOf(key.hash(), entry.manifest->digest())).second;
}

void Fleet::StartPeriod() {
  const MutexLock lock(mutex_);
  ++period_;
  shared_in_period_.clear();
}

bool Fleet::Queue(ThreadPool& pool, const Key& key, const EntryPtr& entry, bool only_if_lacking) {
  const size_t size = MemoryOf(key, *entry);
  const std::shared_ptr<void> lease = only_if_lacking ? nullptr : leases_.Prolong(key.digest());
  const MutexLock lock(mutex_);
  const uint64_t number = next_write_++;
  const auto write = [this, key, entry, only_if_lacking, lease, number, size] {
    if (!only_if_lacking || (!closing_ && !records_.Has(key, *entry->manifest).value_or(false)))
      ++(records_.Write(key, *entry) ? writes_ : dropped_writes_);
    const MutexLock done(mutex_);
    pending_.erase(number);
    pending_bytes_ -= size;
    changed_.notify_all();
  };
  // Offers leave half of the room to new entries.
  const size_t room = only_if_lacking ? kMostPendingBytes / 2 : kMostPendingBytes;
  if (!store_.IsWritable() || pending_bytes_ >= room || !pool.Run(write)) {
    ++dropped_writes_;
    return false;
  }
  pending_.insert(number);
  pending_bytes_ += size;
  return true;
}

void Fleet::Sync(const std::stop_token& stop) {
  {
    const MutexLock lock(mutex_);
    const uint64_t first_later = next_write_;
    changed_.wait(mutex_, stop, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return pending_.empty() || *pending_.begin() >= first_later;
    });
  }
  StartPeriod();
}

void Fleet::Maintain(const std::stop_token& stop) {
  // So that a wrong address or password shows at once, and delays no request.
  store_.Probe([] {});
  for (int tick = 1, pause = 1, next_probe = 0; Pause(std::chrono::seconds(1), stop); ++tick) {
    store_.Trim();
    if (tick % kPeriod == 0) StartPeriod();
    if (store_.IsUp()) {
      pause = 1;
    } else if (tick >= next_probe) {
      // It may have come back empty, and has missed the offers of that time.
      store_.Probe([this] { StartPeriod(); });
      next_probe = tick + pause;
      pause = std::min(2 * pause, kLongestPauseBetweenProbes);
    }
  }
  closing_ = true;
}

v1::FleetStats Fleet::GetStats() {
  v1::FleetStats stats;
  store_.AddStats(stats);
  stats.set_writes(writes_);
  stats.set_dropped_writes(dropped_writes_);
  stats.set_rejected_records(signer_.rejected());
  return stats;
}

}  // namespace cujit::cache
