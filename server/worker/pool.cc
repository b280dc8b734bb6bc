#include "server/worker/pool.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace cujit::worker {
namespace {

// The libraries are reported to leak slowly.
constexpr int kJobsPerWorker = 500;
constexpr absl::Duration kDriverIdleLimit = absl::Seconds(3);

bool Suits(const Process& process, const Job& job) {
  const Probe& probe = process.probe();
  return std::ranges::any_of(
      std::array{&probe.nvrtc(), &probe.nvjitlink(), &probe.nvvm(), &probe.driver()},
      [&](const Library* library) { return library->build_id() == job.build_id(); });
}

bool OnlySteersThePreprocessor(std::string_view flag) {
  constexpr std::string_view kStarts[] = {"-D",
                                          "-U",
                                          "-I",
                                          "--define-macro=",
                                          "--undefine-macro=",
                                          "--include-path=",
                                          "--pre-include="};
  return std::ranges::any_of(kStarts,
                             [&](std::string_view start) { return flag.starts_with(start); });
}

// The libraries keep some options in globals: after one job with --restrict, NVRTC compiles every
// kernel so. Which options do differs by release, so a library only ever gets jobs with the same
// flags. It gets none after LTO-IR or NVVM IR, which carry options of their own, or after debug
// information, which NVRTC 12.4 writes differently the second time.
std::optional<std::string> HabitOf(const Job& job) {
  if (job.backend() == v1::BACKEND_NVVM ||
      (job.backend() != v1::BACKEND_DRIVER && job.records_places()))
    return std::nullopt;
  std::string habit = job.arch();
  for (const std::string& flag : job.flags()) {
    if (job.backend() == v1::BACKEND_NVJITLINK && flag == "-lto") return std::nullopt;
    if (job.backend() != v1::BACKEND_NVRTC || !OnlySteersThePreprocessor(flag))
      absl::StrAppend(&habit, " ", flag.size(), ":", flag);
  }
  return habit;
}

}  // namespace

Pool::Pool(Options options)
    : options_(std::move(options)),
      reaper_([this](const std::stop_token& stop) { EndIdleWorkers(stop); }) {}

Pool::Worker Pool::Take(const Setup& setup, const Job& job) {
  Worker worker{.setup = setup.SerializeAsString()};
  const std::optional<std::string> habit = HabitOf(job);
  worker.habits[job.backend()] = habit;
  std::list<Worker> ended;  // They are killed after the lock is released.
  const std::lock_guard lock(mutex_);
  ++busy_;
  for (auto next = idle_.begin(); next != idle_.end();) {
    const auto idle = next++;
    if (idle->setup != worker.setup) continue;
    const auto [held, unused] = idle->habits.try_emplace(job.backend(), habit);
    const bool agrees = unused || (habit && held->second == habit);
    if (!agrees && job.backend() != v1::BACKEND_DRIVER) continue;
    ended.splice(ended.end(), idle_, idle);
    if (agrees && idle->process->alive() && Suits(*idle->process, job)) return std::move(*idle);
  }
  if (!idle_.empty() && busy_ + idle_.size() > options_.size) {
    ended.splice(ended.end(), idle_, std::prev(idle_.end()));
  }
  ++started_;
  return worker;
}

absl::StatusOr<JobResult> Pool::Run(const Setup& setup, const Assignment& assignment) {
  const Job& job = assignment.job;
  const bool driver = job.backend() == v1::BACKEND_DRIVER;
  std::unique_lock driver_lock(driver_mutex_, std::defer_lock);
  if (driver) driver_lock.lock();

  Worker worker = Take(setup, job);
  absl::StatusOr<JobResult> result = [&]() -> absl::StatusOr<JobResult> {
    if (worker.process == nullptr) {
      Setup limited = setup;
      limited.set_log_limit(options_.log_limit);
      // The driver maps far more than it uses.
      if (!driver) limited.set_memory_limit(options_.memory_limit);
      CUJIT_ASSIGN_OR_RETURN(worker.process, Process::Start(options_.program, limited));
    }
    if (!Suits(*worker.process, job))
      return absl::AbortedError("the toolkit changed during the request");
    return worker.process->Run(assignment, options_.job_limit);
  }();
  if (!result.ok() || result->retire() || options_.fresh || ++worker.jobs >= kJobsPerWorker)
    worker.process.reset();

  const std::lock_guard lock(mutex_);
  --busy_;
  if (worker.process != nullptr) {
    worker.expiry = absl::Now() + (driver ? std::min(kDriverIdleLimit, options_.idle_limit)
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
  const std::lock_guard lock(mutex_);
  return {busy_, static_cast<uint32_t>(idle_.size()), started_};
}

void Pool::EndIdleWorkers(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::list<Worker> ended;
    std::unique_lock lock(mutex_);
    absl::Duration wait = absl::Hours(1);
    for (const Worker& worker : idle_) wait = std::min(wait, worker.expiry - absl::Now());
    idle_changed_.wait_for(lock, stop,
                           absl::ToChronoMilliseconds(absl::Ceil(wait, absl::Milliseconds(1))),
                           [this, seen = returns_] { return returns_ != seen; });
    for (auto next = idle_.begin(); next != idle_.end();) {
      const auto idle = next++;
      if (idle->expiry <= absl::Now()) ended.splice(ended.end(), idle_, idle);
    }
  }
}

}  // namespace cujit::worker
