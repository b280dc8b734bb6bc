#ifndef CUJIT_SERVER_API_HELD_ARTIFACTS_H_
#define CUJIT_SERVER_API_HELD_ARTIFACTS_H_

#include <list>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "server/api/admission.h"
#include "server/plan/unit.h"

namespace cujit::api {

// The artifacts that requests have lately named by digest, in memory, so that many requests share
// one copy. Their bytes count as in flight. Thread-safe.
class HeldArtifacts {
 public:
  // What holding an artifact of that size must be admitted for.
  static uint64_t CostOf(uint64_t size) { return size + kOverhead; }

  std::optional<plan::Content> Find(const cache::Digest& digest);
  // The content must have its digest, and be the only owner of its bytes. `stored` says that the
  // cache has it too.
  plan::Content Hold(plan::Content content, Admission::Ticket ticket, bool stored);
  // Marks a held artifact as stored, and says whether it was not.
  bool MarkStored(const cache::Digest& digest);

  // These spare what a request is using. The first is for when admission has no room: it drops the
  // oldest, a stored one if it can, and says whether there was one. The second drops what has
  // idled.
  bool DropOne();
  void Trim();
  // These two spare nothing.
  void Forget(std::string_view digest);
  void Clear();

 private:
  static constexpr uint64_t kOverhead = 256;

  struct Held {
    plan::Content content;
    Admission::Ticket ticket;
    absl::Time used;
    bool stored = false;
  };
  using List = std::list<Held>;

  static bool InUse(const Held& held) { return held.content.owner.use_count() > 1; }
  List::iterator Drop(List::iterator held) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  List held_ ABSL_GUARDED_BY(mutex_);  // Least recently used first.
  absl::flat_hash_map<std::string_view, List::iterator> by_digest_ ABSL_GUARDED_BY(mutex_);
  uint64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_HELD_ARTIFACTS_H_
