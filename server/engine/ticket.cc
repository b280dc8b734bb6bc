#include "server/engine/ticket.h"

#include <algorithm>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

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

bool AreEqual(const cache::Result& a, const cache::Result& b) {
  const auto bytes = [](const std::shared_ptr<const cache::Artifact>& artifact) {
    return artifact == nullptr ? std::string_view() : artifact->bytes;
  };
  return bytes(a.artifact) == bytes(b.artifact) && bytes(a.ptx) == bytes(b.ptx) && a.log == b.log &&
         a.lowered_names == b.lowered_names;
}

}  // namespace

Ticket::Ticket(Scheduler& scheduler, const Call& call, plan::Step step,
               std::vector<plan::Content> inputs, Volatility volatility,
               std::shared_ptr<ClientFiles> files)
    : scheduler_(scheduler),
      call_(call),
      step_(std::move(step)),
      inputs_(std::move(inputs)),
      volatility_(volatility),
      files_(std::move(files)),
      key_(KeyOf(step_.job, inputs_)) {}

absl::StatusOr<bool> Ticket::Holds(const cache::Manifest& manifest) {
  return scheduler_.Holds(manifest, *files_, step_, call_.may_wait);
}

absl::StatusOr<std::optional<cache::Result>> Ticket::Find() {
  return scheduler_.cache_.Find(
      key_, call_.may_wait ? cache::Reach::kDisk : cache::Reach::kMemory,
      [this](const cache::Manifest& manifest) { return Holds(manifest); });
}

std::vector<v1::Difference> Ticket::ExplainMiss() {
  return scheduler_.history_.Explain({step_, key_, call_.peer.user}, *files_);
}

std::shared_ptr<Flight> Ticket::NewFlight() const {
  plan::Step step = {.job = step_.job, .release = step_.release, .mounts = step_.mounts};
  for (int i = 0; i < step.job.inputs_size(); ++i)
    step.job.mutable_inputs(i)->set_data(inputs_[i].bytes);
  return std::shared_ptr<Flight>(new Flight{.key = key_,
                                            .step = std::move(step),
                                            .setup = *step_.setup,
                                            .volatility = volatility_,
                                            .user = call_.peer.user,
                                            .client = call_.client,
                                            .verifies = hit_to_verify_.has_value(),
                                            .provider = files_});
}

absl::Status Ticket::Begin() {
  const bool has_job = step_.job.backend() != v1::BACKEND_NONE;
  std::shared_ptr<Flight> fresh;
  while (true) {
    const uint64_t landings = scheduler_.LandingsFor(key_);
    CUJIT_ASSIGN_OR_RETURN(std::optional<cache::Result> hit, Find());
    const bool found = hit.has_value();
    if (found) {
      outcome_ = {.result = *std::move(hit), .cache = v1::CACHE_OUTCOME_HIT, .stored = true};
      if (!has_job || hit_to_verify_ || !scheduler_.SamplesHit(call_.may_wait))
        return absl::OkStatus();
      hit_to_verify_.swap(outcome_);
    }
    if (!call_.may_wait) return WouldBlock();
    if (!has_job) {
      outcome_ = {.result = {cache::Artifact::Of(std::string(inputs_[0].bytes))}};
      scheduler_.Keep(key_, std::make_shared<cache::Manifest>(), *outcome_);
      return absl::OkStatus();
    }
    if (absl::Status refusal = scheduler_.quarantine_.Check(
            key_, [this](const cache::Manifest& manifest) { return Holds(manifest); });
        !refusal.ok() && !found) {
      ++scheduler_.counters_.quarantined;
      return refusal;
    }
    if (fresh == nullptr) fresh = NewFlight();  // It copies the inputs, so not under the lock.

    const std::lock_guard lock(scheduler_.mutex_);
    if (scheduler_.LandingsFor(key_) != landings && !found) continue;
    const auto [listed, added] = scheduler_.flights_.try_emplace(fresh->key.material(), fresh);
    if (added && !scheduler_.Launch(fresh)) {
      scheduler_.flights_.erase(listed);
      return absl::ResourceExhaustedError("the daemon cannot start a thread");
    }
    leads_ = added;
    flight_ = listed->second;
    // It must not have to wait at the end of another client's queue.
    if (flight_->stage == Flight::kQueued && flight_->client != call_.client)
      scheduler_.Enqueue(flight_, call_.client);
    flight_->waiters.push_back(files_);
    ++scheduler_.counters_.waiting;
    return absl::OkStatus();
  }
}

absl::Status Ticket::AwaitLanding(absl::Duration queue_limit) {
  Flight& flight = *flight_;
  std::unique_lock lock(scheduler_.mutex_);
  const auto leaves = [&](Flight::Stage stage) {
    return [&flight, stage] { return flight.stage != stage; };
  };
  flight.changed.wait(lock, call_.stop, leaves(Flight::kConsulting));
  if (queue_limit != absl::InfiniteDuration() &&
      !flight.changed.wait_for(lock, call_.stop, absl::ToChronoMicroseconds(queue_limit),
                               leaves(Flight::kQueued)) &&
      !call_.stop.stop_requested()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("no worker was free within ", absl::FormatDuration(queue_limit)));
  }
  const auto done = [&] { return flight.stage == Flight::kDone; };
  // Waiting for a client that has been suspended is no better than waiting in the queue.
  while (queue_limit != absl::InfiniteDuration() && !call_.stop.stop_requested() &&
         !flight.changed.wait_for(lock, call_.stop, std::chrono::milliseconds(100), done)) {
    const ClientFiles* asked = flight.asked;
    if (asked == nullptr || asked == files_.get() ||
        absl::Now() - absl::FromUnixNanos(flight.asked_at_ns) < queue_limit)
      continue;
    scheduler_.Unlist(flight);
    return absl::ResourceExhaustedError("the client whose compile this one shares has stalled");
  }
  if (flight.changed.wait(lock, call_.stop, done)) return absl::OkStatus();
  return absl::CancelledError("the request was cancelled");
}

StepOutcome Ticket::Judge(absl::StatusOr<StepOutcome> fresh) {
  if (!fresh.ok()) return *hit_to_verify_;
  ++scheduler_.counters_.verified_hits;
  if (AreEqual(fresh->result, hit_to_verify_->result)) return *hit_to_verify_;
  ++scheduler_.counters_.wrong_hits;
  LOG(WARNING) << "Compiled again, " << absl::Utf8SafeCEscape(step_.job.inputs(0).name())
               << " differs from its hit, " << hit_to_verify_->result.artifact->digest.Hex();
  return *std::move(fresh);
}

absl::StatusOr<StepOutcome> Ticket::Await(absl::Duration queue_limit) {
  while (!outcome_) {
    const std::shared_ptr<Flight> flight = flight_;
    const absl::Status landed = AwaitLanding(queue_limit);
    Leave();
    if (!landed.ok()) return hit_to_verify_ ? absl::StatusOr<StepOutcome>(*hit_to_verify_) : landed;
    // Also reports this client's own failure to answer.
    CUJIT_ASSIGN_OR_RETURN(const bool usable, leads_ && flight->provider == files_
                                                  ? files_->Hold(cache::PathRecords())
                                                  : Holds(*flight->manifest));
    if (!usable || flight->start_over) {
      CUJIT_RETURN_IF_ERROR(Begin());
    } else if (hit_to_verify_) {
      outcome_ = Judge(flight->outcome);
    } else {
      CUJIT_ASSIGN_OR_RETURN(outcome_, flight->outcome);
      if (!leads_ && outcome_->cache == v1::CACHE_OUTCOME_MISS)
        outcome_->cache = v1::CACHE_OUTCOME_JOINED;
    }
  }
  return *std::move(outcome_);
}

void Ticket::Leave() {
  const std::shared_ptr<Flight> flight = std::exchange(flight_, nullptr);
  if (flight == nullptr) return;
  const std::lock_guard lock(scheduler_.mutex_);
  --scheduler_.counters_.waiting;
  flight->waiters.erase(std::ranges::find(flight->waiters, files_));
  if (flight->waiters.empty() && flight->stage != Flight::kDone) {
    scheduler_.Unlist(*flight);
    flight->stop.request_stop();
  }
}

}  // namespace cujit::engine
