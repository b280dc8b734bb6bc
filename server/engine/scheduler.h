#ifndef CUJIT_SERVER_ENGINE_SCHEDULER_H_
#define CUJIT_SERVER_ENGINE_SCHEDULER_H_

#include <condition_variable>

#include "base/thread_pool.h"
#include "cache/fleet.h"
#include "server/engine/fair_queue.h"
#include "server/engine/flight.h"
#include "server/engine/history.h"
#include "server/engine/job_runner.h"
#include "server/engine/quarantine.h"

namespace cujit::engine {

// Gets each step its result: from the cache, from an equal job in flight, from the fleet, or from a
// new job. A request deals with it through a Ticket.
//
// A job belongs to no request. It runs on a thread of the scheduler's while any request waits for
// it, and reads the client's files through the longest-waiting one. Every other request checks the
// job's manifest against its own files before it takes anything, even an error, and starts over if
// they differ. Thread-safe.
class Scheduler {
 public:
  struct Options {
    PchTable::Options pch;
    HeaderLimits headers;
    absl::Duration quarantine = absl::Minutes(5);
    // The share of hits that are compiled again and compared.
    double verify_hits = 0;
  };

  // `fleet` may be null.
  Scheduler(const Options& options, cache::Cache& cache, cache::Fleet* fleet, worker::Pool& workers,
            toolkit::NodeHeaders& node_headers, Counters& counters);

  PchTable& pchs() { return pchs_; }

 private:
  friend class Ticket;

  // Whether the manifest is true for these files and mounts.
  absl::StatusOr<bool> Holds(const cache::Manifest& manifest, ClientFiles& files,
                             const plan::Step& step, bool may_wait);
  // Whether this hit is one to compile again. Without `may_wait` it is not yet counted.
  bool SamplesHit(bool may_wait);
  void Keep(const cache::Key& key, const std::shared_ptr<const cache::Manifest>& manifest,
            StepOutcome& outcome);
  std::atomic<uint64_t>& LandingsFor(const cache::Key& key);

  // These need `mutex_`. The first two are false if there is no thread to be had.
  bool Launch(const std::shared_ptr<Flight>& flight);
  bool Enqueue(const std::shared_ptr<Flight>& flight, uint64_t client);
  void Unlist(const Flight& flight);
  void Land(Flight& flight);

  void ConsultFleet(const std::shared_ptr<Flight>& flight);
  void RunNext();
  absl::StatusOr<StepOutcome> RunJob(Flight& flight);
  absl::StatusOr<std::shared_ptr<const ClientFile>> AskAWaiter(Flight& flight,
                                                               const std::string& path,
                                                               const cache::PathRecords& so_far);

  const Options options_;
  cache::Cache& cache_;
  cache::Fleet* const fleet_;
  toolkit::NodeHeaders& node_headers_;
  Counters& counters_;
  PchTable pchs_;
  JobRunner runner_;
  History history_;
  Quarantine quarantine_;
  std::atomic<uint64_t> hits_seen_ = 0;

  std::mutex mutex_;  // Also guards the changing parts of every flight. Hits never take it.
  absl::flat_hash_map<std::string_view, std::shared_ptr<Flight>> flights_;  // By key material.
  // A flight is there once for each client that waits for it, and `jobs_` has a task for each time.
  FairQueue<std::shared_ptr<Flight>> queue_;
  // How many flights have ended, by a byte of the key. Tells a request that a result may have been
  // stored between its look-up and its joining.
  std::array<std::atomic<uint64_t>, 256> landings_{};
  ThreadPool jobs_;
  // Waiting for another node takes a thread of these, and no worker.
  ThreadPool consultations_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_SCHEDULER_H_
