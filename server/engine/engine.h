#ifndef CUJIT_SERVER_ENGINE_ENGINE_H_
#define CUJIT_SERVER_ENGINE_ENGINE_H_

#include <atomic>
#include <functional>
#include <memory>

#include "base/clock.h"
#include "base/mutex.h"
#include "base/thread_pool.h"
#include "server/engine/counters.h"
#include "server/engine/job_files.h"
#include "server/engine/job_table.h"
#include "server/engine/lookup.h"
#include "server/engine/priority_queue.h"
#include "server/engine/quarantine.h"

namespace cujit::engine {

// Runs jobs and keeps their outcomes, for any tool. A request deals with it through one Waiter for
// each of its tasks (waiter.h, where the way of a hit and of a miss begins). Thread-safe.
//
// A job for a worker runs on the engine's threads: it asks the shared tier, queues, runs, answers
// its waiters, and only then is stored. It takes the shared tier's lease only once it has a worker.
// If another node has that, it gives the worker back, waits, and starts again. A job that a caller
// runs does the same on the caller's thread, and needs no queue.
class Engine {
 public:
  struct Options {
    Tiers tiers;
    // How many jobs may be in workers at once.
    uint32_t workers = 1;
    FileLimits file_limits;
    absl::Duration quarantine = absl::Minutes(5);
    // The share of hits that are compiled again and compared.
    double verify_hits = 0;
    // Makes the label of a job's entry.
    std::function<cache::Label(const Job&, const cache::Manifest&, const v1::Outcome&)> label =
        [](auto&&...) { return cache::Label(); };
    // Told of each job that a worker or a caller has run, after its waiters have their answer and
    // before they hear whether it is stored.
    std::function<void(const Job&, bool stored)> on_ran = [](auto&&...) {};
  };

  // No Waiter may be left when it is destroyed.
  Engine(Options options, Clock& clock);
  ~Engine();

  const Tiers& tiers() const { return options_.tiers; }
  Clock& clock() { return clock_; }
  Counters& counters() { return counters_; }
  JobTable& jobs() { return jobs_; }
  Quarantine& quarantine() { return quarantine_; }

  bool VerifiesHits() const { return options_.verify_hits > 0; }
  // Counts a hit, and says whether it is one to compile again.
  bool SamplesHit();

  // For a job that has just been listed. The first returns at once, and the second when it is over.
  void StartForWorker(const std::shared_ptr<Job>& job);
  void RunUnderLease(Job& job, const std::string& user, Executor& caller);

  // Gives a queued job a place in this client's turn. It may have one in several, so that nobody
  // waits at the end of another client's queue. False if there is no thread to be had.
  bool Enqueue(const std::shared_ptr<Job>& job, uint64_t client, v1::Priority priority);
  // Ends a job unrun if it is still queued, as when its last waiter has left.
  void Withdraw(Job& job);

  // Gives every tier an entry that no job has made. Says whether this node has kept it.
  bool Publish(const cache::Key& key, const cache::EntryPtr& entry);

  // Waits until the jobs that have answered their waiters are stored and counted.
  void Flush();

 private:
  enum class Verdict { kRunIt, kFound, kWaitForAnotherNode };

  bool IsShared(const Job& job) const;
  cache::SharedTier::Lease& SharedLeaseOf(const Job& job);
  // Ends the job and says so, if the shared tier has its outcome. `again` is as in Lookup.
  bool FindShared(Job& job, const std::string& user, bool again);
  // For a job that could run at once.
  Verdict TryToLead(Job& job, const std::string& user);
  // Queues a new job, unless the shared tier has its outcome, perhaps after a wait for it.
  void Consult(const std::shared_ptr<Job>& job, bool wait);
  // Of the jobs that have reached that stage.
  void AwaitClosing(Job::Stage from);
  void RunNext();
  void Run(Job& job, Executor& executor);
  Job::Result Execute(Job& job, Executor& executor);
  bool Keep(const cache::Key& key, const cache::EntryPtr& entry);
  void Close(Job& job);

  const Options options_;
  Clock& clock_;
  Counters counters_;
  JobTable jobs_;
  Quarantine quarantine_;
  std::atomic<uint64_t> hits_seen_ = 0;

  Mutex mutex_;
  // A job is here once for each client that waits for it, and `runners_` has a task for each time.
  PriorityQueue<std::weak_ptr<Job>> queue_ ABSL_GUARDED_BY(mutex_);
  // They make other nodes wait until the job is closed.
  absl::flat_hash_map<const Job*, std::unique_ptr<cache::SharedTier::Lease>> shared_leases_
      ABSL_GUARDED_BY(mutex_);

  ThreadPool runners_;
  // Waiting for another node takes a thread of these, and no worker.
  ThreadPool consultants_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_ENGINE_H_
