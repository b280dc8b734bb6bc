#ifndef CUJIT_CACHE_FLEET_H_
#define CUJIT_CACHE_FLEET_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <stop_token>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "cache/cache.h"
#include "cache/redis.h"

namespace cujit::cache {

// The cache that nodes share, behind each one's own. docs/fleet.md gives the records. Thread-safe.
//
// It never fails its caller. After one failure it finds nothing and keeps nothing, at no cost,
// until a thread of its own gets an answer from the server again. That thread also does all the
// writing, and renews leases.
class Fleet {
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
  struct Found {
    std::shared_ptr<const Manifest> manifest;
    Result result;
  };
  // Tells other nodes to wait for this one's compile. It is given up when the last copy goes, after
  // any result published before that.
  using Lease = std::shared_ptr<void>;

  Fleet(std::unique_ptr<Redis> redis, Options options);
  // Writes what is still queued, unless the server is being skipped.
  ~Fleet();

  // Gives a result, waiting for it if another node is compiling it. Otherwise the caller should
  // compile, and has the lease if that could be had.
  std::optional<Found> FindOrLease(const Key& key, Cache::ManifestCheck holds,
                                   const std::stop_token& stop, Lease& lease);

  std::shared_ptr<const Artifact> FindArtifact(const Digest& digest);

  // Returns at once.
  void Publish(const Key& key, const Manifest& manifest, const Result& result);

  Stats GetStats();

 private:
  using Commands = std::vector<Redis::Command>;

  // Empty replies if the server is being skipped or fails now.
  std::vector<Redis::Reply> Run(const Commands& commands);
  void Queue(Commands commands);
  std::string Sign(const std::string& name, std::string_view payload) const;
  std::optional<std::string> Verify(const std::string& name, std::string record);
  std::optional<std::string> Get(std::string_view kind, const std::string& digest);
  std::optional<Found> Find(const std::string& name, Cache::ManifestCheck holds);
  // False while another node has it.
  bool TryLease(const std::string& name, Lease& lease);
  void Maintain();

  const std::unique_ptr<Redis> redis_;
  const Options options_;
  const std::string node_;  // Random: the value of this daemon's leases.

  std::mutex mutex_;
  std::condition_variable changed_;
  Stats stats_;
  std::deque<Commands> queue_;
  size_t queued_bytes_ = 0;
  absl::flat_hash_set<std::string> leases_;
  bool closing_ = false;
  std::thread maintainer_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_FLEET_H_
