#include "server/engine/scheduler.h"

#include <algorithm>

#include "absl/log/log.h"
#include "absl/time/clock.h"
#include "server/engine/job_files.h"

namespace cujit::engine {
namespace {

// Up to this size an input is in the key as it is, which is faster than hashing it with SHA-256.
constexpr size_t kLargestInputInKey = 256 * 1024;

cache::Key KeyOf(worker::Job& job, std::vector<plan::Content>& inputs) {
  for (int i = 0; i < job.inputs_size(); ++i) {
    plan::Content& content = inputs[i];
    if (content.bytes.size() <= kLargestInputInKey) {
      job.mutable_inputs(i)->set_data(content.bytes);
    } else {
      if (!content.digest) content.digest = cache::Digest::Of(content.bytes);
      job.mutable_inputs(i)->set_data_digest(content.digest->bytes());
    }
  }
  return cache::Key::Of(job);
}

double SecondsSince(absl::Time start) { return absl::ToDoubleSeconds(absl::Now() - start); }

}  // namespace

struct Scheduler::Flight {
  const cache::Key key;
  const worker::Job job;
  const worker::Setup setup;
  const std::vector<toolkit::Mount> mounts;
  const Volatility volatility;
  const absl::Time queued = absl::Now();

  // The job's thread writes these; the waiters read them once it is done.
  std::shared_ptr<ClientFiles> provider;  // Whose files the manifest is known to be true for.
  std::shared_ptr<const cache::Manifest> manifest = std::make_shared<cache::Manifest>();
  bool start_over = false;  // No waiter's files could carry the job on.
  absl::StatusOr<StepOutcome> outcome = absl::CancelledError();

  std::vector<std::shared_ptr<ClientFiles>> waiters;
  std::stop_source stop;
  bool done = false;
  std::condition_variable_any ended;
};

std::atomic<uint64_t>& Scheduler::LandingsFor(const cache::Key& key) {
  return landings_[static_cast<unsigned char>(key.hash().front())];
}

void Scheduler::Unlist(const Flight& flight) {
  const auto found = flights_.find(flight.key.material());
  if (found != flights_.end() && found->second.get() == &flight) flights_.erase(found);
}

absl::StatusOr<std::shared_ptr<const ClientFiles::File>> Scheduler::AskAWaiter(
    Flight& flight, const std::string& path, const cache::PathRecords& so_far) {
  if (auto file = flight.provider->Get(path); file.ok()) return file;
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<ClientFiles>> waiters = flight.waiters;
  lock.unlock();
  for (const std::shared_ptr<ClientFiles>& waiter : waiters) {
    if (!waiter->Hold(so_far).value_or(false)) continue;
    auto file = waiter->Get(path);
    if (!file.ok()) continue;
    flight.provider = waiter;
    return file;
  }
  flight.start_over = true;
  return absl::CancelledError();
}

void Scheduler::Keep(const cache::Key& key, const std::shared_ptr<const cache::Manifest>& manifest,
                     StepOutcome& outcome) {
  if (outcome.volatility != Volatility::kNone) {
    ++(outcome.volatility == Volatility::kTimed ? counters_.timed : counters_.time_macro);
    return;
  }
  outcome.stored = cache_.Insert(key, manifest, outcome.result);
  if (!outcome.stored) ++counters_.store_refused;
}

absl::StatusOr<StepOutcome> Scheduler::RunJob(Flight& flight) {
  if (flight.stop.stop_requested()) return absl::CancelledError();
  StepOutcome outcome{.queue_seconds = SecondsSince(flight.queued)};
  JobFiles files(flight.job, flight.mounts, node_headers_,
                 [&](const std::string& path, const cache::PathRecords& so_far) {
                   return AskAWaiter(flight, path, so_far);
                 });
  flight.manifest = files.manifest();

  ++counters_.compiles;
  const absl::Time start = absl::Now();
  absl::StatusOr<worker::JobResult> result = workers_.Run(
      flight.setup, flight.job, [&](const std::string& path) { return files.Resolve(path); },
      flight.stop.get_token());
  outcome.result.compile_seconds = SecondsSince(start);
  counters_.compile_seconds += outcome.result.compile_seconds;
  if (!result.ok()) {
    const absl::Status& status = result.status();
    counters_.cancellations += absl::IsCancelled(status);
    counters_.timeouts += absl::IsDeadlineExceeded(status);
    counters_.crashes += absl::IsInternal(status);
    LOG_IF(WARNING, absl::IsInternal(status) || absl::IsDeadlineExceeded(status))
        << "A job failed: " << status.message();
    return WithContext(status, flight.job.inputs(0).name());
  }

  outcome.error = result->error();
  outcome.result_code = result->result_code();
  outcome.result.log = result->log();
  outcome.asked_client = !flight.manifest->record.client().empty();
  if (outcome.error.empty()) {
    outcome.result.artifact = cache::Artifact::Of(std::move(*result->mutable_output()));
    outcome.result.lowered_names.assign(result->lowered_names().begin(),
                                        result->lowered_names().end());
    outcome.volatility = files.MentionsTime() ? Volatility::kTimeMacro : flight.volatility;
    Keep(flight.key, flight.manifest, outcome);
  }
  return outcome;
}

void Scheduler::Fly(Flight& flight) {
  flight.outcome = RunJob(flight);
  const std::lock_guard lock(mutex_);
  Unlist(flight);
  ++LandingsFor(flight.key);
  flight.done = true;
  flight.ended.notify_all();
}

Scheduler::Ticket::Ticket(Scheduler& scheduler, plan::Step step, std::vector<plan::Content> inputs,
                          Volatility volatility, std::shared_ptr<ClientFiles> files)
    : scheduler_(scheduler),
      step_(std::move(step)),
      inputs_(std::move(inputs)),
      volatility_(volatility),
      files_(std::move(files)),
      key_(KeyOf(step_.job, inputs_)) {}

absl::StatusOr<bool> Scheduler::Ticket::Holds(const cache::Manifest& manifest, bool may_wait) {
  if (!may_wait && files_->connected() && !manifest.record.client().empty()) return WouldBlock();
  CUJIT_ASSIGN_OR_RETURN(const bool client_holds, files_->Hold(manifest.record.client()));
  return client_holds ? scheduler_.node_headers_.Hold(step_.mounts, manifest, may_wait) : false;
}

std::shared_ptr<Scheduler::Flight> Scheduler::Ticket::NewFlight() const {
  worker::Job job = step_.job;
  for (int i = 0; i < job.inputs_size(); ++i) job.mutable_inputs(i)->set_data(inputs_[i].bytes);
  return std::shared_ptr<Flight>(new Flight{.key = key_,
                                            .job = std::move(job),
                                            .setup = *step_.setup,
                                            .mounts = step_.mounts,
                                            .volatility = volatility_,
                                            .provider = files_});
}

absl::Status Scheduler::Ticket::Begin(bool may_wait) {
  std::shared_ptr<Flight> fresh;
  while (true) {
    const uint64_t landings = scheduler_.LandingsFor(key_);
    CUJIT_ASSIGN_OR_RETURN(
        std::optional<cache::Result> hit,
        scheduler_.cache_.Find(
            key_, may_wait ? cache::Reach::kDisk : cache::Reach::kMemory,
            [&](const cache::Manifest& manifest) { return Holds(manifest, may_wait); }));
    if (hit) {
      outcome_ = {.result = *std::move(hit), .cache = v1::CACHE_OUTCOME_HIT, .stored = true};
      return absl::OkStatus();
    }
    if (!may_wait) return WouldBlock();
    if (step_.job.backend() == v1::BACKEND_NONE) {
      outcome_ = {.result = {cache::Artifact::Of(std::string(inputs_[0].bytes))}};
      scheduler_.Keep(key_, std::make_shared<cache::Manifest>(), *outcome_);
      return absl::OkStatus();
    }

    if (fresh == nullptr) fresh = NewFlight();  // It copies the inputs, so not under the lock.
    const std::lock_guard lock(scheduler_.mutex_);
    if (scheduler_.LandingsFor(key_) != landings) continue;
    const auto [listed, added] = scheduler_.flights_.try_emplace(fresh->key.material(), fresh);
    if (added &&
        !scheduler_.jobs_.Run([&scheduler = scheduler_, fresh] { scheduler.Fly(*fresh); })) {
      scheduler_.flights_.erase(listed);
      return absl::ResourceExhaustedError("the daemon cannot start a thread");
    }
    leads_ = added;
    flight_ = listed->second;
    flight_->waiters.push_back(files_);
    ++scheduler_.counters_.waiting;
    return absl::OkStatus();
  }
}

absl::StatusOr<StepOutcome> Scheduler::Ticket::Await(const std::stop_token& stop) {
  while (!outcome_) {
    const std::shared_ptr<Flight> flight = flight_;
    std::unique_lock lock(scheduler_.mutex_);
    if (!flight->ended.wait(lock, stop, [&] { return flight->done; }))
      return absl::CancelledError("the request was cancelled");
    lock.unlock();
    Leave();

    // Also reports this client's own failure to answer.
    CUJIT_ASSIGN_OR_RETURN(const bool usable, leads_ && flight->provider == files_
                                                  ? files_->Hold({})
                                                  : Holds(*flight->manifest, /*may_wait=*/true));
    if (usable && !flight->start_over) {
      CUJIT_ASSIGN_OR_RETURN(outcome_, flight->outcome);
      if (!leads_) outcome_->cache = v1::CACHE_OUTCOME_JOINED;
    } else {
      CUJIT_RETURN_IF_ERROR(Begin(/*may_wait=*/true));
    }
  }
  return *std::move(outcome_);
}

void Scheduler::Ticket::Leave() {
  const std::shared_ptr<Flight> flight = std::exchange(flight_, nullptr);
  if (flight == nullptr) return;
  const std::lock_guard lock(scheduler_.mutex_);
  --scheduler_.counters_.waiting;
  flight->waiters.erase(std::ranges::find(flight->waiters, files_));
  if (flight->waiters.empty() && !flight->done) {
    scheduler_.Unlist(*flight);
    flight->stop.request_stop();
  }
}

}  // namespace cujit::engine
