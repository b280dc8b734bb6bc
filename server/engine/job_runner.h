#ifndef CUJIT_SERVER_ENGINE_JOB_RUNNER_H_
#define CUJIT_SERVER_ENGINE_JOB_RUNNER_H_

#include "server/engine/counters.h"
#include "server/engine/job_files.h"
#include "server/engine/pch_table.h"
#include "server/worker/pool.h"

namespace cujit::engine {

// A job as it ended.
struct JobRun {
  absl::StatusOr<worker::JobResult> result;
  // The files that led to that end, even to a failure.
  std::shared_ptr<const cache::Manifest> manifest;
  bool mentions_time = false;
};

// Runs a job in a worker, from a precompiled header where the result is sure to be the same, and
// on any doubt plainly. Thread-safe.
class JobRunner {
 public:
  struct Order {
    const worker::Job& job;
    const worker::Setup& setup;
    const FileSources& sources;
    // Says, in one round trip, whether the client's files are as these rows have them.
    std::function<bool(const cache::PathRecords&)> client_holds;
    std::stop_token stop;
    bool may_use_pch = false;
  };

  JobRunner(worker::Pool& workers, PchTable& pchs, Counters& counters)
      : workers_(workers), pchs_(pchs), counters_(counters) {}

  JobRun Run(const Order& order);

 private:
  // `scan` is shown the text of every file.
  JobRun RunWith(const Order& order, const worker::Job& job, JobFiles& files, int pch,
                 const std::function<void(std::string_view)>& scan = nullptr);
  // These give nothing where a plain compile should follow.
  std::optional<JobRun> TryPch(const Order& order);
  std::optional<JobRun> Build(const Order& order, PchTable::Choice& choice);
  std::optional<JobRun> Use(const Order& order, const PchTable::Choice& choice);

  worker::Pool& workers_;
  PchTable& pchs_;
  Counters& counters_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_JOB_RUNNER_H_
