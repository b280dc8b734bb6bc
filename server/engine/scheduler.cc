#include "server/engine/scheduler.h"

#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "absl/log/log.h"
#include "base/status.h"

namespace cujit::engine {
namespace {

constexpr size_t kMaxConsultations = 256;
constexpr formats::Version kFirstReleaseWithPch = {12, 8};

double SecondsSince(absl::Time start) { return absl::ToDoubleSeconds(absl::Now() - start); }

std::string_view WhyNotKept(const StepOutcome& outcome) {
  if (!outcome.error.empty()) return "it failed, and failures are not stored";
  if (outcome.volatility == Volatility::kTimeMacro) return "it uses __TIME__ or __DATE__";
  if (outcome.volatility == Volatility::kTimed) return "its log has timings";
  return outcome.stored ? "" : "the store did not take it";
}

}  // namespace

Scheduler::Scheduler(const Options& options, cache::Cache& cache, cache::Fleet* fleet,
                     worker::Pool& workers, toolkit::NodeHeaders& node_headers, Counters& counters)
    : options_(options),
      cache_(cache),
      fleet_(fleet),
      node_headers_(node_headers),
      counters_(counters),
      pchs_(options.pch),
      runner_(workers, pchs_, counters),
      history_(cache, node_headers),
      quarantine_(options.quarantine),
      jobs_(workers.options().size),
      consultations_(kMaxConsultations) {}

absl::StatusOr<bool> Scheduler::Holds(const cache::Manifest& manifest, ClientFiles& files,
                                      const plan::Step& step, bool may_wait) {
  if (!may_wait && files.connected() && !manifest.record.client().empty()) return WouldBlock();
  CUJIT_ASSIGN_OR_RETURN(const bool client_holds, files.Hold(manifest));
  return client_holds ? node_headers_.Hold(step.mounts, manifest, may_wait) : false;
}

bool Scheduler::SamplesHit(bool may_wait) {
  if (options_.verify_hits == 0) return false;
  const auto is_due = [&](uint64_t seen) {
    return std::floor(static_cast<double>(seen + 1) * options_.verify_hits) >
           std::floor(static_cast<double>(seen) * options_.verify_hits);
  };
  for (uint64_t seen = hits_seen_;;) {
    if ((is_due(seen) && !may_wait) || hits_seen_.compare_exchange_weak(seen, seen + 1))
      return is_due(seen);
  }
}

std::atomic<uint64_t>& Scheduler::LandingsFor(const cache::Key& key) {
  return landings_[static_cast<unsigned char>(key.hash().front())];
}

void Scheduler::Keep(const cache::Key& key, const std::shared_ptr<const cache::Manifest>& manifest,
                     StepOutcome& outcome) {
  if (outcome.volatility != Volatility::kNone) {
    ++(outcome.volatility == Volatility::kTimed ? counters_.timed : counters_.time_macro);
    return;
  }
  outcome.stored = cache_.Insert(key, manifest, outcome.result);
  if (!outcome.stored) ++counters_.store_refused;
  if (fleet_ != nullptr && outcome.cache == v1::CACHE_OUTCOME_MISS)
    fleet_->Publish(key, *manifest, outcome.result);
}

bool Scheduler::Launch(const std::shared_ptr<Flight>& flight) {
  if (fleet_ == nullptr || flight->verifies || flight->volatility != Volatility::kNone)
    return Enqueue(flight, flight->client);
  return consultations_.Run([this, flight] { ConsultFleet(flight); });
}

bool Scheduler::Enqueue(const std::shared_ptr<Flight>& flight, uint64_t client) {
  if (!jobs_.Run([this] { RunNext(); })) return false;
  queue_.Push(client, flight);
  if (std::exchange(flight->stage, Flight::kQueued) != Flight::kQueued) {
    flight->queued = absl::Now();
    ++counters_.queued;
    flight->changed.notify_all();
  }
  return true;
}

void Scheduler::Unlist(const Flight& flight) {
  const auto found = flights_.find(flight.key.material());
  if (found != flights_.end() && found->second.get() == &flight) flights_.erase(found);
}

void Scheduler::Land(Flight& flight) {
  Unlist(flight);
  ++LandingsFor(flight.key);
  flight.lease = nullptr;
  flight.stage = Flight::kDone;
  flight.changed.notify_all();
}

void Scheduler::ConsultFleet(const std::shared_ptr<Flight>& flight) {
  const auto holds = [&](const cache::Manifest& manifest) {
    return Holds(manifest, *flight->provider, flight->step, /*may_wait=*/true);
  };
  std::optional<cache::Fleet::Found> found =
      fleet_->FindOrLease(flight->key, holds, flight->stop.get_token(), flight->lease);
  if (found) {
    flight->manifest = found->manifest;
    flight->outcome =
        StepOutcome{.result = std::move(found->result), .cache = v1::CACHE_OUTCOME_HIT};
    Keep(flight->key, flight->manifest, *flight->outcome);
  }
  const std::lock_guard lock(mutex_);
  if (found || !Enqueue(flight, flight->client)) Land(*flight);
}

void Scheduler::RunNext() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Flight> flight = queue_.Pop();
  if (flight->stage != Flight::kQueued) return;
  flight->stage = Flight::kRunning;
  --counters_.queued;
  lock.unlock();
  flight->outcome = RunJob(*flight);
  lock.lock();
  Land(*flight);
  lock.unlock();
}

absl::StatusOr<std::shared_ptr<const ClientFile>> Scheduler::AskAWaiter(
    Flight& flight, const std::string& path, const cache::PathRecords& so_far) {
  flight.asked_at_ns = absl::GetCurrentTimeNanos();
  flight.asked = flight.provider.get();
  const absl::Cleanup answered = [&] { flight.asked = nullptr; };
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

absl::StatusOr<StepOutcome> Scheduler::RunJob(Flight& flight) {
  if (flight.stop.stop_requested()) return absl::CancelledError();
  StepOutcome outcome{.queue_seconds = SecondsSince(flight.queued)};
  const plan::Step& step = flight.step;
  const History::Subject subject{step, flight.key, flight.user};
  if (!flight.verifies) {
    ++counters_.miss_reasons[history_.Explain(subject, *flight.provider).front().reason()];
    ++counters_.compiles;
  }

  const FileSources sources{step.mounts, node_headers_,
                            [&](const std::string& path, const cache::PathRecords& so_far) {
                              return AskAWaiter(flight, path, so_far);
                            },
                            options_.headers};
  const absl::Time start = absl::Now();
  JobRun run =
      runner_.Run({.job = step.job,
                   .setup = flight.setup,
                   .sources = sources,
                   .client_holds =
                       [&](const cache::PathRecords& rows) {
                         return flight.provider->Hold(rows).value_or(true);
                       },
                   .stop = flight.stop.get_token(),
                   .may_use_pch = step.job.backend() == v1::BACKEND_NVRTC &&
                                  step.release >= kFirstReleaseWithPch && !flight.verifies &&
                                  flight.volatility == Volatility::kNone});
  flight.manifest = run.manifest;
  outcome.result.compile_seconds = SecondsSince(start);
  counters_.compile_seconds += outcome.result.compile_seconds;

  absl::Status status = WithContext(run.result.status(), step.job.inputs(0).name());
  quarantine_.Note(flight.key, flight.manifest, status);
  if (!status.ok()) {
    counters_.cancellations += absl::IsCancelled(status);
    counters_.timeouts += absl::IsDeadlineExceeded(status);
    counters_.crashes += absl::IsInternal(status);
    return status;
  }
  worker::JobResult& result = *run.result;
  outcome.error = result.error();
  outcome.result_code = result.result_code();
  outcome.result.log = result.log();
  outcome.asked_client = !flight.manifest->record.client().empty();
  if (outcome.error.empty()) {
    outcome.result.artifact = cache::Artifact::Of(std::move(*result.mutable_output()));
    if (!result.ptx().empty())
      outcome.result.ptx = cache::Artifact::Of(std::move(*result.mutable_ptx()));
    outcome.result.lowered_names.assign(result.lowered_names().begin(),
                                        result.lowered_names().end());
    outcome.result.user = flight.user;
    outcome.volatility = run.mentions_time ? Volatility::kTimeMacro : flight.volatility;
    Keep(flight.key, flight.manifest, outcome);
  }
  history_.Note(subject, WhyNotKept(outcome));
  return outcome;
}

}  // namespace cujit::engine
