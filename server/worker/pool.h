#ifndef CUJIT_SERVER_WORKER_POOL_H_
#define CUJIT_SERVER_WORKER_POOL_H_

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "base/mutex.h"
#include "server/worker/process.h"

namespace cujit::worker {

// Keeps worker processes for reuse, and ends those that idle. Thread-safe. It has no queue: the
// caller runs at most `size` jobs at once.
class Pool {
 public:
  struct Options {
    std::string program;
    uint32_t size = 1;
    absl::Duration job_limit = absl::Minutes(10);
    uint64_t memory_limit = 0;
    absl::Duration idle_limit = absl::Minutes(1);
    uint64_t log_limit = 0;
    // No worker runs a second job.
    bool fresh = false;
  };

  struct Stats {
    uint32_t busy = 0;
    uint32_t idle = 0;
    uint64_t started = 0;
  };

  explicit Pool(Options options);

  // Runs the job in a worker that has loaded `setup`. ABORTED if the library on disk is no longer
  // the build that the job names; otherwise as Process::Run.
  absl::StatusOr<Result> Run(const Setup& setup, const Assignment& assignment);

  // Asks a process of its own about the libraries.
  absl::StatusOr<Probe> Examine(const Setup& setup) const;

  Stats GetStats() const;

 private:
  struct Worker {
    std::string setup;
    std::unique_ptr<Process> process;
    // For each tool that has run a job here, the class that a later job must have.
    std::map<std::string, std::optional<std::string>> reuse_classes;
    int jobs = 0;
    absl::Time expiry;
  };

  // Leaves `process` null if a new one is needed. Notes the job's reuse class in the worker.
  Worker Take(const Setup& setup, const Assignment& assignment);
  void EndIdleWorkers(const std::stop_token& stop);

  const Options options_;
  // Each worker that uses a GPU holds a context of half a gigabyte, so there is only ever one.
  Mutex gpu_turn_;
  mutable Mutex mutex_;
  CondVar idle_changed_;
  std::list<Worker> idle_ ABSL_GUARDED_BY(mutex_);  // Most recently used first.
  uint64_t returns_ ABSL_GUARDED_BY(mutex_) = 0;
  uint32_t busy_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t started_ ABSL_GUARDED_BY(mutex_) = 0;
  std::jthread reaper_;
};

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_POOL_H_
