#include "server/engine/engine.h"

#include <cmath>
#include <utility>

#include "base/status.h"

namespace cujit::engine {
namespace {

constexpr size_t kMaxConsultations = 256;
// Many users may wait for a worker's job, so it takes nothing that one of them has handed in.
const std::string kNoUser;

}  // namespace

Engine::Engine(Options options, Clock& clock)
    : options_(std::move(options)),
      clock_(clock),
      quarantine_(options_.quarantine, clock),
      runners_(options_.workers),
      consultants_(kMaxConsultations) {}

// A job may pass back and forth between the two pools, so neither may go before it has ended.
Engine::~Engine() { AwaitClosing(Job::kNew); }

bool Engine::SamplesHit() {
  if (!VerifiesHits()) return false;
  const auto seen = static_cast<double>(hits_seen_++);
  return std::floor((seen + 1) * options_.verify_hits) > std::floor(seen * options_.verify_hits);
}

void Engine::StartForWorker(const std::shared_ptr<Job>& job) { Consult(job, /*wait=*/false); }

void Engine::Consult(const std::shared_ptr<Job>& job, bool wait) {
  const auto enqueue = [this, job] {
    ++counters_.queued;
    job->Advance(Job::kNew, Job::kQueued);
    const Job::Origin& origin = job->origin();
    if (job->stop_token().stop_requested() || !Enqueue(job, origin.client, origin.priority))
      Withdraw(*job);
  };
  const auto consult = [this, job, wait, enqueue] {
    if (wait) SharedLeaseOf(*job).AwaitRelease(job->stop_token());
    if (!FindShared(*job, kNoUser, /*again=*/wait)) enqueue();
  };
  if (!IsShared(*job) || !consultants_.Run(consult)) enqueue();
}

void Engine::RunUnderLease(Job& job, const std::string& user, Executor& caller) {
  for (bool again = false; IsShared(job) && !job.stop_token().stop_requested(); again = true) {
    const Verdict verdict = FindShared(job, user, again) ? Verdict::kFound : TryToLead(job, user);
    if (verdict == Verdict::kFound) return;
    if (verdict == Verdict::kRunIt) break;
    SharedLeaseOf(job).AwaitRelease(job.stop_token());
  }
  job.Advance(Job::kNew, Job::kRunning);
  ++counters_.leases_granted;
  Run(job, caller);
}

bool Engine::IsShared(const Job& job) const {
  return options_.tiers.shared != nullptr && !job.origin().verifies &&
         job.task().repeats == Repeats::kYes;
}

cache::SharedTier::Lease& Engine::SharedLeaseOf(const Job& job) {
  std::unique_ptr<cache::SharedTier::Lease> fresh = options_.tiers.shared->NewLease(job.key());
  const MutexLock lock(mutex_);
  return *shared_leases_.try_emplace(&job, std::move(fresh)).first->second;
}

Engine::Verdict Engine::TryToLead(Job& job, const std::string& user) {
  cache::SharedTier::Lease& lease = SharedLeaseOf(job);
  if (!lease.TryAcquire()) return Verdict::kWaitForAnotherNode;
  // Its last holder may have finished since this job looked.
  if (lease.held() && FindShared(job, user, /*again=*/true)) return Verdict::kFound;
  ++counters_.shared_misses;
  return Verdict::kRunIt;
}

bool Engine::FindShared(Job& job, const std::string& user, bool again) {
  const std::shared_ptr<FileSource> files = job.provider();
  Lookup lookup(options_.tiers, job.task(), *files, user);
  // Only the client's time counts as its silence, however slow the tier is.
  const auto holds = [&](const cache::Manifest& manifest) {
    job.SetAwaitingProvider(true);
    absl::StatusOr<bool> verdict = lookup.Holds(manifest);
    job.SetAwaitingProvider(false);
    return verdict;
  };
  const cache::EntryPtr entry = lookup.InSharedTier(holds, again);
  if (entry == nullptr) return false;
  ++counters_.shared_hits;
  job.Finish({Answer{entry}, entry->manifest});
  job.NoteStored(Keep(lookup.found_key(), entry));
  Close(job);
  return true;
}

bool Engine::Enqueue(const std::shared_ptr<Job>& job, uint64_t client, v1::Priority priority) {
  const MutexLock lock(mutex_);
  if (!runners_.Run([this] { RunNext(); })) return false;
  queue_.Push(priority, client, job);
  return true;
}

void Engine::Withdraw(Job& job) {
  if (!job.Advance(Job::kQueued, Job::kRunning)) return;
  --counters_.queued;
  job.Finish(
      {absl::ResourceExhaustedError("the daemon cannot start a thread"), cache::Manifest::Of({})});
  job.NoteStored(false);
  Close(job);
}

void Engine::RunNext() {
  MutexLock lock(mutex_);
  const std::shared_ptr<Job> job = queue_.Pop().lock();
  lock.Unlock();
  if (job == nullptr || !job->Advance(Job::kQueued, Job::kRunning)) return;
  --counters_.queued;
  const Verdict verdict = IsShared(*job) ? TryToLead(*job, kNoUser) : Verdict::kRunIt;
  if (verdict == Verdict::kRunIt) Run(*job, *job->task().worker);
  if (verdict == Verdict::kWaitForAnotherNode && job->Advance(Job::kRunning, Job::kNew))
    Consult(job, /*wait=*/true);
}

Job::Result Engine::Execute(Job& job, Executor& executor) {
  const Job::Origin& origin = job.origin();
  JobFiles files(job, options_.file_limits);
  const absl::Time start = clock_.Now();
  absl::StatusOr<Execution> execution = executor.Execute(files);
  const double seconds = absl::ToDoubleSeconds(clock_.Now() - start);
  counters_.compile_seconds += seconds;

  Job::Result result{.manifest = files.Manifest()};
  if (!execution.ok()) {
    const auto& inputs = job.task().action.inputs();
    result.answer =
        inputs.empty() ? execution.status() : WithContext(execution.status(), inputs[0].name());
    // However a caller fails, the fault is its own, and the next waiter should try.
    result.abandoned = files.abandoned() || origin.lease;
    return result;
  }
  const Task& task = job.task();
  Repeats repeats = execution->repeats;
  if (repeats == Repeats::kYes) repeats = task.tool.RepeatsOf(task.action, files);
  if (repeats == Repeats::kYes) repeats = task.repeats;
  execution->outcome.set_seconds(seconds);
  cache::Label label = options_.label(job, *result.manifest, execution->outcome);
  result.answer = Answer{
      .entry = cache::Entry::Of(result.manifest, std::move(execution->outcome), origin.uid,
                                std::move(label)),
      .source = v1::CACHE_OUTCOME_MISS,
      .repeats = repeats,
      .queue_seconds = origin.lease ? 0 : absl::ToDoubleSeconds(start - job.progress().queued_at)};
  return result;
}

void Engine::Run(Job& job, Executor& executor) {
  const Job::Origin& origin = job.origin();
  if (!origin.verifies && job.task().counted) job.task().tool.counts().compiles.Add();
  const Job::Result result = Execute(job, executor);
  const absl::Status& status = result.answer.status();
  if (origin.lease) {
    counters_.leases_handed_in += status.ok();
  } else {
    quarantine_.Note(job.key(), result.manifest, status);
    counters_.cancellations += absl::IsCancelled(status);
    counters_.timeouts += absl::IsDeadlineExceeded(status);
    counters_.crashes += absl::IsInternal(status);
  }
  job.Finish(result);

  bool stored = false;
  if (status.ok() && result.answer->repeats != Repeats::kYes) {
    counters_.CountNotStored(result.answer->repeats);
  } else if (status.ok()) {
    stored = Publish(job.key(), result.answer->entry);
  }
  options_.on_ran(job, stored);
  job.NoteStored(stored);
  Close(job);
}

bool Engine::Keep(const cache::Key& key, const cache::EntryPtr& entry) {
  const bool stored = options_.tiers.Insert(key, entry);
  counters_.store_refused += !stored;
  return stored;
}

bool Engine::Publish(const cache::Key& key, const cache::EntryPtr& entry) {
  const bool stored = Keep(key, entry);
  if (options_.tiers.shared != nullptr) options_.tiers.shared->Insert(key, entry);
  return stored;
}

void Engine::Close(Job& job) {
  {
    const MutexLock lock(mutex_);
    shared_leases_.erase(&job);
  }
  jobs_.Remove(job);
  job.Advance(Job::kStored, Job::kClosed);
}

void Engine::Flush() { AwaitClosing(Job::kFinished); }

void Engine::AwaitClosing(Job::Stage from) {
  for (const std::shared_ptr<Job>& job : jobs_.All()) {
    for (Job::Progress now = job->progress(); now.stage >= from && now.stage != Job::kClosed;)
      now = job->Await(now, absl::InfiniteFuture(), {});
  }
}

}  // namespace cujit::engine
