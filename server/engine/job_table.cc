#include "server/engine/job_table.h"

#include <algorithm>

namespace cujit::engine {
namespace {

size_t StripeOf(const cache::Key& key) { return static_cast<unsigned char>(key.hash().front()); }

}  // namespace

uint64_t JobTable::Departures(const cache::Key& task_key) const {
  return departures_[StripeOf(task_key)];
}

JobTable::JobPtr JobTable::Join(const JobPtr& fresh, const std::shared_ptr<FileSource>& files,
                                uint64_t departures, absl::FunctionRef<bool(const JobPtr&)> suits) {
  const cache::Key& key = fresh->task().key;
  const MutexLock lock(mutex_);
  if (Departures(key) != departures) return nullptr;
  std::vector<JobPtr>& jobs = jobs_[key.hash()];
  for (const JobPtr& job : jobs) {
    if (suits(job) && job->AddWaiter(files)) return job;
  }
  if (!fresh->origin().lease) return jobs.emplace_back(fresh);
  // Whoever is still queued for a worker may now rather wait for this one.
  for (const JobPtr& job : jobs) job->WakeWaiters();
  return *jobs.insert(jobs.begin(), fresh);
}

void JobTable::Remove(const Job& job) {
  const cache::Key& key = job.task().key;
  const MutexLock lock(mutex_);
  std::vector<JobPtr>& jobs = jobs_[key.hash()];
  std::erase_if(jobs, [&](const JobPtr& listed) { return listed.get() == &job; });
  if (jobs.empty()) jobs_.erase(key.hash());
  ++departures_[StripeOf(key)];
}

std::vector<JobTable::JobPtr> JobTable::JobsOf(const cache::Key& task_key) const {
  const MutexLock lock(mutex_);
  const auto found = jobs_.find(task_key.hash());
  return found == jobs_.end() ? std::vector<JobPtr>() : found->second;
}

std::vector<JobTable::JobPtr> JobTable::All() const {
  std::vector<JobPtr> all;
  const MutexLock lock(mutex_);
  for (const auto& [hash, jobs] : jobs_) all.insert(all.end(), jobs.begin(), jobs.end());
  return all;
}

}  // namespace cujit::engine
