#ifndef CUJIT_SERVER_ENGINE_QUARANTINE_H_
#define CUJIT_SERVER_ENGINE_QUARANTINE_H_

#include "absl/container/flat_hash_map.h"
#include "base/clock.h"
#include "base/mutex.h"
#include "cache/tier.h"

namespace cujit::engine {

// Remembers the jobs that crashed a worker or ran out of time, and refuses for a while one that has
// done so three times running on the same files. Thread-safe.
class Quarantine {
 public:
  Quarantine(absl::Duration length, Clock& clock) : length_(length), clock_(clock) {}

  // `status` is how the job ended.
  void Note(const cache::Key& key, const std::shared_ptr<const cache::Manifest>& manifest,
            const absl::Status& status);

  // The job's last failure, with how long it is refused for, or else OK.
  absl::Status Check(const cache::Key& key, cache::ManifestCheck holds);

 private:
  struct Record {
    std::shared_ptr<const cache::Manifest> manifest;
    absl::Status failure;
    int strikes = 0;
    absl::Time expiry;
  };

  const absl::Duration length_;
  Clock& clock_;
  Mutex mutex_;
  // By the digest of the key.
  absl::flat_hash_map<std::string, Record> records_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_QUARANTINE_H_
