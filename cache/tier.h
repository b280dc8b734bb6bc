#ifndef CUJIT_CACHE_TIER_H_
#define CUJIT_CACHE_TIER_H_

#include <memory>
#include <optional>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cache/entry.h"
#include "cache/key.h"

namespace cujit::cache {

// Says whether the files are still as a manifest has them. Its error ends the look-up.
using ManifestCheck = absl::FunctionRef<absl::StatusOr<bool>(const Manifest&)>;

// A place where outcomes are kept: memory, the disk, or a server that nodes share. A key has one
// entry for each of the last kMaxEntriesOfAKey manifests.
//
// A tier may forget anything at any time, but never gives an entry that was not inserted under
// that key. Its own faults are misses, never errors. Thread-safe. tier_test.cc is the contract.
class Tier {
 public:
  virtual ~Tier() = default;

  // The newest entry whose manifest holds, or null.
  virtual absl::StatusOr<EntryPtr> Find(const Key& key, ManifestCheck holds) = 0;

  // Replaces the entry with the same manifest, if there is one. Says whether it was kept.
  virtual bool Insert(const Key& key, const EntryPtr& entry) = 0;

  // Insert, for an entry that was found in a tier farther away. This tier may have been given a
  // newer one since, which must stay.
  virtual void InsertCopy(const Key& key, const EntryPtr& entry) { Insert(key, entry); }

  // Tells this tier that a nearer one has served the entry. Never waits.
  virtual void NoteUse(const Key& /*key*/, const Entry& /*entry*/) {}

  // Some entry's output, by its digest.
  virtual std::optional<std::string> FindOutput(const Digest& /*digest*/) { return std::nullopt; }
};

// A tier that other nodes use too, and through which they agree who runs an action.
class SharedTier : public Tier {
 public:
  // Tells other nodes to wait for this one. It is given up when the last copy goes, after any entry
  // that was inserted before that.
  using Lease = std::shared_ptr<void>;

  // Calls `find` until that gives an entry, for as long as another node holds the key's lease. If
  // it gives none, the caller should run the action, and has the lease if that could be had.
  virtual EntryPtr FindOrLease(const Key& key, absl::FunctionRef<EntryPtr()> find,
                               const std::stop_token& stop, Lease& lease) = 0;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_TIER_H_
