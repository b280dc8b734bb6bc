#ifndef CUJIT_SERVER_ENGINE_QUARANTINE_H_
#define CUJIT_SERVER_ENGINE_QUARANTINE_H_

#include <mutex>

#include "absl/time/time.h"
#include "cache/cache.h"

namespace cujit::engine {

// Remembers the jobs that crashed a worker or ran out of time, and refuses for a while one that has
// done so three times running on the same files. Thread-safe.
class Quarantine {
 public:
  explicit Quarantine(absl::Duration length) : length_(length) {}

  // `status` is how the job ended.
  void Note(const cache::Key& key, const std::shared_ptr<const cache::Manifest>& manifest,
            const absl::Status& status);

  // The job's last failure, with how long it is refused for, or else OK.
  absl::Status Check(const cache::Key& key, cache::Cache::ManifestCheck holds);

 private:
  struct Record {
    std::shared_ptr<const cache::Manifest> manifest;
    absl::Status failure;
    int strikes = 0;
    absl::Time expiry;
  };

  const absl::Duration length_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Record> records_;  // By the SHA-256 of the key.
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_QUARANTINE_H_
