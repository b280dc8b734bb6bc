#ifndef CUJIT_SERVER_ENGINE_SCHEDULER_H_
#define CUJIT_SERVER_ENGINE_SCHEDULER_H_

#include <array>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "cache/cache.h"
#include "server/engine/client_files.h"
#include "server/engine/counters.h"
#include "server/plan/plan.h"
#include "server/worker/pool.h"

namespace cujit::engine {

// Why a successful result must not be kept.
enum class Volatility { kNone, kTimeMacro, kTimed };

struct StepOutcome {
  std::string error;  // Why the input was rejected. Empty on success.
  int result_code = 0;
  cache::Result result;  // Without an artifact on failure.
  v1::CacheOutcome cache = v1::CACHE_OUTCOME_MISS;
  bool stored = false;
  Volatility volatility = Volatility::kNone;
  double queue_seconds = 0;
  // It looked for a file of the client's.
  bool asked_client = false;
};

// Gets each step its result: from the cache, from an equal job in flight, or from a new job.
//
// A job belongs to no request. It runs on a thread of the scheduler's while any request waits for
// it, and reads the client's files through the longest-waiting one. Every other request checks the
// job's manifest against its own files before it takes anything, even an error, and starts over if
// they differ. Thread-safe.
class Scheduler {
 public:
  class Ticket;

  Scheduler(cache::Cache& cache, worker::Pool& workers, toolkit::NodeHeaders& node_headers,
            Counters& counters)
      : cache_(cache),
        workers_(workers),
        node_headers_(node_headers),
        counters_(counters),
        jobs_(workers.options().size) {}

  size_t Queued() const { return jobs_.Queued(); }

 private:
  struct Flight;

  void Fly(Flight& flight);
  absl::StatusOr<StepOutcome> RunJob(Flight& flight);
  absl::StatusOr<std::shared_ptr<const ClientFiles::File>> AskAWaiter(
      Flight& flight, const std::string& path, const cache::PathRecords& so_far);
  void Keep(const cache::Key& key, const std::shared_ptr<const cache::Manifest>& manifest,
            StepOutcome& outcome);
  // Needs `mutex_`.
  void Unlist(const Flight& flight);
  std::atomic<uint64_t>& LandingsFor(const cache::Key& key);

  cache::Cache& cache_;
  worker::Pool& workers_;
  toolkit::NodeHeaders& node_headers_;
  Counters& counters_;

  std::mutex mutex_;  // Also guards the changing parts of every flight. Hits never take it.
  absl::flat_hash_map<std::string_view, std::shared_ptr<Flight>> flights_;  // By key material.
  // How many flights have ended, by a byte of the key. Tells a request that a result may have been
  // stored between its look-up and its joining.
  std::array<std::atomic<uint64_t>, 256> landings_{};
  ThreadPool jobs_;
};

// One request's claim on one step. For one thread. Destroying it gives the claim up, which cancels
// the job if nobody else waits.
class Scheduler::Ticket {
 public:
  // `inputs` has the content of each of the step's feeds.
  Ticket(Scheduler& scheduler, plan::Step step, std::vector<plan::Content> inputs,
         Volatility volatility, std::shared_ptr<ClientFiles> files);
  ~Ticket() { Leave(); }
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  // Finds the result or sets a job going, without waiting for that. Without `may_wait` only a hit
  // in memory will do, and anything else is WouldBlock.
  absl::Status Begin(bool may_wait);

  absl::StatusOr<StepOutcome> Await(const std::stop_token& stop);

  const plan::Step& step() const { return step_; }

 private:
  absl::StatusOr<bool> Holds(const cache::Manifest& manifest, bool may_wait);
  std::shared_ptr<Flight> NewFlight() const;
  void Leave();

  Scheduler& scheduler_;
  plan::Step step_;
  std::vector<plan::Content> inputs_;
  const Volatility volatility_;
  const std::shared_ptr<ClientFiles> files_;
  const cache::Key key_;

  std::optional<StepOutcome> outcome_;
  std::shared_ptr<Flight> flight_;
  bool leads_ = false;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_SCHEDULER_H_
