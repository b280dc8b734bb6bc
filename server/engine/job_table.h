#ifndef CUJIT_SERVER_ENGINE_JOB_TABLE_H_
#define CUJIT_SERVER_ENGINE_JOB_TABLE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "server/engine/job.h"

namespace cujit::engine {

// The jobs that are under way, by their task's key. One key can have several: for clients with
// other files, and under leases. Hits never come here. Thread-safe.
class JobTable {
 public:
  using JobPtr = std::shared_ptr<Job>;

  // A job leaves the table only after its outcome is stored. So a request must look in the cache
  // again if one has left since it last looked: this number, taken before looking, tells.
  uint64_t Departures(const cache::Key& task_key) const;

  // Adds `files` as a waiter to the first job that `suits`, or else lists `fresh`, which has that
  // waiter already. Gives the job, or null if Departures is no longer `departures`. Jobs under a
  // lease come first, since they are running.
  JobPtr Join(const JobPtr& fresh, const std::shared_ptr<FileSource>& files, uint64_t departures,
              absl::FunctionRef<bool(const JobPtr&)> suits);

  void Remove(const Job& job);

  std::vector<JobPtr> JobsOf(const cache::Key& task_key) const;
  std::vector<JobPtr> All() const;

 private:
  mutable Mutex mutex_;
  // By hash. Keys that merely collide are told apart by whoever picks a job.
  absl::flat_hash_map<std::string, std::vector<JobPtr>> jobs_ ABSL_GUARDED_BY(mutex_);
  // By the first byte of the hash.
  std::array<std::atomic<uint64_t>, 256> departures_{};
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_JOB_TABLE_H_
