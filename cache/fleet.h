#ifndef CUJIT_CACHE_FLEET_H_
#define CUJIT_CACHE_FLEET_H_

#include <deque>
#include <stop_token>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "cache/redis.h"
#include "cache/tier.h"

namespace cujit::cache {

// The tier that nodes share through Valkey or Redis. docs/fleet.md gives the records.
//
// It never fails its caller. After one failure it finds nothing and keeps nothing, at no cost,
// until a thread of its own gets an answer from the server again. That thread also does all the
// writing, and renews leases.
class Fleet : public SharedTier {
 public:
  struct Options {
    // Signs every record.
    std::string secret;
    absl::Duration lifetime = absl::Hours(24 * 30);
  };
  struct Stats {
    uint64_t hits = 0;
    uint64_t misses = 0;
    uint64_t writes = 0;
    uint64_t rejected_records = 0;
    uint64_t errors = 0;
    std::string problem;
  };

  Fleet(std::unique_ptr<Redis> redis, Options options);
  // Writes what is still queued, unless the server is being skipped.
  ~Fleet() override;

  absl::StatusOr<EntryPtr> Find(const Key& key, ManifestCheck holds) override;
  // Returns at once, before it is known whether the server keeps it.
  bool Insert(const Key& key, const EntryPtr& entry) override;
  std::optional<std::string> FindOutput(const Digest& digest) override;
  EntryPtr FindOrLease(const Key& key, absl::FunctionRef<EntryPtr()> find,
                       const std::stop_token& stop, Lease& lease) override;

  Stats GetStats();

 private:
  using Commands = std::vector<Redis::Command>;

  // Empty replies if the server is being skipped or fails now.
  std::vector<Redis::Reply> Run(const Commands& commands);
  void Queue(Commands commands);
  std::string Sign(const std::string& name, std::string_view payload) const;
  std::optional<std::string> Verify(const std::string& name, std::string record);
  std::optional<std::string> Get(std::string_view kind, const std::string& digest);
  // False while another node has it.
  bool TryLease(const std::string& name, Lease& lease);
  void Maintain();

  const std::unique_ptr<Redis> redis_;
  const Options options_;
  const std::string node_;  // Random: the value of this daemon's leases.

  Mutex mutex_;
  CondVar changed_;
  Stats stats_ ABSL_GUARDED_BY(mutex_);
  std::deque<Commands> queue_ ABSL_GUARDED_BY(mutex_);
  size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_set<std::string> leases_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread maintainer_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_FLEET_H_
