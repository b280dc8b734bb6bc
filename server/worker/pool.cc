#include "server/worker/pool.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace cujit::worker {
namespace {

// The libraries are reported to leak slowly.
constexpr int kJobsPerWorker = 500;
constexpr absl::Duration kGpuIdleLimit = absl::Seconds(3);

bool HasTheBuild(const Process& process, const v1::Action& action) {
  const auto& libraries = process.probe().libraries();
  const auto found = libraries.find(action.tool());
  return found != libraries.end() && found->second.build_id() == action.tool_build();
}

}  // namespace

Pool::Pool(Options options)
    : options_(std::move(options)),
      reaper_([this](const std::stop_token& stop) { EndIdleWorkers(stop); }) {}

Pool::Worker Pool::Take(const Setup& setup, const Assignment& assignment) {
  const v1::Action& action = assignment.job.action();
  const std::optional<std::string>& wanted = assignment.reuse_class;
  Worker worker{.setup = setup.SerializeAsString(), .reuse_classes = {{action.tool(), wanted}}};
  std::list<Worker> ended;  // They are killed after the lock is released.
  const MutexLock lock(mutex_);
  ++busy_;
  for (auto next = idle_.begin(); next != idle_.end();) {
    const auto idle = next++;
    if (idle->setup != worker.setup) continue;
    const auto [held, unused] = idle->reuse_classes.try_emplace(action.tool(), wanted);
    const bool agrees = unused || (wanted && held->second == wanted);
    if (!agrees && !setup.uses_gpu()) continue;
    ended.splice(ended.end(), idle_, idle);
    if (agrees && idle->process->alive() && HasTheBuild(*idle->process, action))
      return std::move(*idle);
  }
  if (!idle_.empty() && busy_ + idle_.size() > options_.size) {
    ended.splice(ended.end(), idle_, std::prev(idle_.end()));
  }
  ++started_;
  return worker;
}

absl::StatusOr<Result> Pool::Run(const Setup& setup, const Assignment& assignment) {
  std::unique_lock gpu_turn(gpu_turn_, std::defer_lock);
  if (setup.uses_gpu()) gpu_turn.lock();

  Worker worker = Take(setup, assignment);
  absl::StatusOr<Result> result = [&]() -> absl::StatusOr<Result> {
    if (worker.process == nullptr) {
      Setup limited = setup;
      limited.set_log_limit(options_.log_limit);
      limited.set_memory_limit(options_.memory_limit);
      CUJIT_ASSIGN_OR_RETURN(worker.process, Process::Start(options_.program, limited));
    }
    if (!HasTheBuild(*worker.process, assignment.job.action()))
      return absl::AbortedError("the toolkit changed during the request");
    return worker.process->Run(assignment, options_.job_limit);
  }();
  if (!result.ok() || result->retire() || options_.fresh || ++worker.jobs >= kJobsPerWorker)
    worker.process.reset();

  const MutexLock lock(mutex_);
  --busy_;
  if (worker.process != nullptr) {
    worker.expiry = absl::Now() + (setup.uses_gpu() ? std::min(kGpuIdleLimit, options_.idle_limit)
                                                    : options_.idle_limit);
    idle_.push_front(std::move(worker));
    ++returns_;
    idle_changed_.notify_one();
  }
  return result;
}

absl::StatusOr<Probe> Pool::Examine(const Setup& setup) const {
  CUJIT_ASSIGN_OR_RETURN(const std::unique_ptr<Process> process,
                         Process::Start(options_.program, setup));
  return process->probe();
}

Pool::Stats Pool::GetStats() const {
  const MutexLock lock(mutex_);
  return {busy_, static_cast<uint32_t>(idle_.size()), started_};
}

void Pool::EndIdleWorkers(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::list<Worker> ended;
    const MutexLock lock(mutex_);
    absl::Duration wait = absl::Hours(1);
    for (const Worker& worker : idle_) wait = std::min(wait, worker.expiry - absl::Now());
    idle_changed_.wait_for(mutex_, stop,
                           absl::ToChronoMilliseconds(absl::Ceil(wait, absl::Milliseconds(1))),
                           [this, seen = returns_]()
                               ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return returns_ != seen; });
    for (auto next = idle_.begin(); next != idle_.end();) {
      const auto idle = next++;
      if (idle->expiry <= absl::Now()) ended.splice(ended.end(), idle_, idle);
    }
  }
}

}  // namespace cujit::worker
