#ifndef CUJIT_TESTS_SUPPORT_FAKE_TIER_H_
#define CUJIT_TESTS_SUPPORT_FAKE_TIER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "cache/tier.h"

namespace cujit::testing {

// A tier with no size limit, to stand for a local tier or the shared one. It must outlive its
// leases. Thread-safe.
class FakeTier : public cache::SharedTier {
 public:
  absl::StatusOr<cache::EntryPtr> Find(const cache::Key& key, cache::ManifestCheck holds) override;
  bool Insert(const cache::Key& key, const cache::EntryPtr& entry) override;
  void InsertCopy(const cache::Key& key, const cache::EntryPtr& entry) override;
  void NoteUse(const cache::Key& key, const cache::Entry& entry) override;
  cache::EntryPtr FindOrLease(const cache::Key& key, absl::FunctionRef<cache::EntryPtr()> find,
                              const std::stop_token& stop, Lease& lease) override;

  // Newest first.
  std::vector<cache::EntryPtr> EntriesOf(const cache::Key& key);
  bool IsEmpty();
  int uses_noted();
  void Clear();
  // From now on it keeps nothing, like a full disk.
  void RefuseInserts();

  // Takes a lease as another node would. Null if someone has it.
  Lease TryLease(const cache::Key& key);
  bool IsLeased(const cache::Key& key);
  // Returns once a call of FindOrLease is waiting for a lease that another node holds.
  void AwaitLeaseWaiter();

 private:
  enum Node { kThisNode, kAnotherNode };

  Lease Grant(const cache::Key& key, Node node) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Put(const cache::Key& key, const cache::EntryPtr& entry, bool replace);

  Mutex mutex_;
  CondVar changed_;
  // Both are by the digest of the key.
  std::map<std::string, std::vector<cache::EntryPtr>> entries_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Node> leased_ ABSL_GUARDED_BY(mutex_);
  // Rises with each new entry and each lease that is given up.
  uint64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
  int lease_waiters_ ABSL_GUARDED_BY(mutex_) = 0;
  int uses_noted_ ABSL_GUARDED_BY(mutex_) = 0;
  bool refuses_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_FAKE_TIER_H_
