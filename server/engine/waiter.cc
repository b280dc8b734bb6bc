#include "server/engine/waiter.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace cujit::engine {
namespace {

// How often a waiter looks at what another client's job has read: soon at first, since most
// sources differ in an early header if they differ at all.
constexpr absl::Duration kFirstPause = absl::Milliseconds(5);
constexpr absl::Duration kLongestPause = absl::Milliseconds(100);

bool AreEqual(const v1::Outcome& a, const v1::Outcome& b) {
  return a.result_code() == b.result_code() && a.log() == b.log() &&
         std::ranges::equal(a.outputs(), b.outputs(), {}, &v1::Output::digest, &v1::Output::digest);
}

}  // namespace

Waiter::Waiter(Engine& engine, std::shared_ptr<const Task> task, const Requester& requester)
    : engine_(engine),
      task_(std::move(task)),
      requester_(requester),
      lookup_(engine.tiers(), *task_, *requester.files, requester.user),
      by_caller_(task_->worker == nullptr) {}

bool Waiter::TryMemory() {
  if (engine_.VerifiesHits()) return false;
  if (cache::EntryPtr entry = lookup_.InMemory()) answer_ = Answer{std::move(entry)};
  return answer_.has_value();
}

cache::EntryPtr Waiter::TryThisNode() {
  if (!answer_ && !engine_.VerifiesHits()) {
    if (cache::EntryPtr entry = lookup_.OnThisNode().value_or(nullptr))
      answer_ = Answer{std::move(entry)};
  }
  return answer_ ? answer_->entry : nullptr;
}

absl::Status Waiter::Start() {
  absl::Status status = FindOrJoin();
  if (status.ok() || !hit_to_verify_) return status;
  answer_ = hit_to_verify_;
  return absl::OkStatus();
}

absl::Status Waiter::FindOrJoin() {
  while (!answer_ && job_ == nullptr) {
    const uint64_t departures = engine_.jobs().Departures(task_->key);
    if (!hit_to_verify_) {
      CUJIT_ASSIGN_OR_RETURN(cache::EntryPtr entry, lookup_.OnThisNode());
      if (entry != nullptr) {
        const bool verify =
            !by_caller_ && &lookup_.found_key() == &task_->key && engine_.SamplesHit();
        (verify ? hit_to_verify_ : answer_) = Answer{std::move(entry)};
        if (!verify) break;
      } else if (fill_ != nullptr) {
        CUJIT_ASSIGN_OR_RETURN(const bool filled, std::exchange(fill_, nullptr)());
        if (filled) continue;
      }
    }
    CUJIT_ASSIGN_OR_RETURN(const std::shared_ptr<Job> fresh, NewJob());
    job_ = engine_.jobs().Join(fresh, requester_.files, departures,
                               [this](const std::shared_ptr<Job>& job) { return Suits(job); });
    if (job_ == nullptr) continue;
    ++engine_.counters().waiting;
    started_job_ = job_ == fresh;
    const Job::Stage stage = job_->progress().stage;
    joined_late_ = stage >= Job::kFinished;
    if (started_job_ && !by_caller_) engine_.StartForWorker(job_);
    has_turn_ = job_->origin().client == requester_.client &&
                job_->origin().priority >= requester_.priority;
    if (stage == Job::kQueued) ClaimTurn();
  }
  return absl::OkStatus();
}

void Waiter::ClaimTurn() {
  if (!std::exchange(has_turn_, true))
    engine_.Enqueue(job_, requester_.client, requester_.priority);
}

absl::StatusOr<std::shared_ptr<Job>> Waiter::NewJob() {
  if (by_caller_ && requester_.executor == nullptr)
    return absl::FailedPreconditionError("neither the daemon nor the caller can run this action");
  if (!by_caller_ && !hit_to_verify_) {
    absl::Status refusal = engine_.quarantine().Check(
        task_->key, [this](const cache::Manifest& manifest) { return lookup_.Holds(manifest); });
    engine_.counters().quarantined += !refusal.ok();
    CUJIT_RETURN_IF_ERROR(refusal);
  }
  if (requester_.admit != nullptr && !admitted_) CUJIT_RETURN_IF_ERROR(requester_.admit());
  admitted_ = true;

  Job::Origin origin{.task = task_,
                     .user = requester_.user,
                     .uid = requester_.uid,
                     .client = requester_.client,
                     .priority = requester_.priority,
                     .other_files_cached = lookup_.saw_other_files(),
                     .verifies = hit_to_verify_.has_value()};
  if (by_caller_) origin.lease = {task_->key.For(requester_.user), requester_.lease};
  CUJIT_ASSIGN_OR_RETURN(const std::vector<cache::PathState> states,
                         requester_.files->StatesOf(differing_));
  cache::PathListing listing;
  for (int i = 0; i < differing_.size(); ++i)
    origin.distinctive_rows.Add(listing.Record(differing_[i].path(), states[i]));
  return std::make_shared<Job>(std::move(origin), requester_.files, engine_.clock());
}

bool Waiter::Suits(const std::shared_ptr<Job>& job) {
  const Job::Origin& origin = job->origin();
  return (origin.lease || !by_caller_) && (origin.verifies || !hit_to_verify_) &&
         std::ranges::none_of(left_, [&](const auto& left) { return left.lock() == job; }) &&
         lookup_.MayUse(job->key());
}

bool Waiter::CouldJoinALease() {
  return task_->open_to_callers &&
         std::ranges::any_of(engine_.jobs().JobsOf(task_->key), [this](const auto& job) {
           return job->origin().lease && job->TakesWaiters() && Suits(job);
         });
}

absl::StatusOr<Answer> Waiter::Wait() {
  while (!answer_) {
    absl::Status status = FindOrJoin();
    if (status.ok() && !answer_) {
      if (started_job_ && by_caller_)
        engine_.RunUnderLease(*job_, requester_.user, *requester_.executor);
      const absl::StatusOr<Turn> turn = Follow();
      status = !turn.ok()                   ? turn.status()
               : *turn == Turn::kFinished   ? TakeResult()
               : *turn == Turn::kTryAnother ? absl::OkStatus()
                                            : RunOutOfPatience(*turn);
      Leave();
    }
    if (!status.ok() && !hit_to_verify_) return status;
    if (!status.ok()) answer_ = hit_to_verify_;
  }
  Tool::Counts& counts = task_->tool.counts();
  if (task_->counted && answer_->source == v1::CACHE_OUTCOME_HIT) counts.hits.Add();
  if (task_->counted && answer_->source == v1::CACHE_OUTCOME_JOINED) counts.joined.Add();
  return *std::move(answer_);
}

absl::StatusOr<Waiter::Turn> Waiter::Follow() {
  const Job::Origin& origin = job_->origin();
  if (!started_job_) {
    CUJIT_ASSIGN_OR_RETURN(const bool agrees, Agrees(origin.distinctive_rows));
    if (!agrees) return Turn::kTryAnother;
  }
  const absl::Duration longest_silence = origin.lease ? origin.lease->term : requester_.patience;
  int rows_compared = 0;
  absl::Duration pause = kFirstPause;
  for (Job::Progress seen = job_->progress(); seen.stage < Job::kFinished;) {
    if (requester_.stop.stop_requested()) return absl::CancelledError("the request was cancelled");
    const absl::Time now = engine_.clock().Now();
    absl::Time next_look = absl::InfiniteFuture();
    const bool queued = seen.stage == Job::kQueued;
    if (queued) {
      if (time_in_queue_ >= requester_.patience) return Turn::kNoWorker;
      if (CouldJoinALease()) return Turn::kTryAnother;
      ClaimTurn();
      next_look = now + (requester_.patience - time_in_queue_);
    } else if (seen.provider != requester_.files.get()) {
      if (now >= seen.silent_since + longest_silence) return Turn::kStalled;
      if (std::exchange(rows_compared, seen.client_rows) != seen.client_rows) {
        CUJIT_ASSIGN_OR_RETURN(const bool agrees, Agrees(job_->ClientRows()));
        if (!agrees) return Turn::kTryAnother;
      }
      next_look = now + pause;
      pause = std::min(pause * 2, kLongestPause);
    }
    seen = job_->Await(seen, next_look, requester_.stop);
    if (queued) time_in_queue_ += engine_.clock().Now() - now;
  }
  return Turn::kFinished;
}

absl::StatusOr<bool> Waiter::Agrees(const cache::PathRecords& client_rows) {
  CUJIT_ASSIGN_OR_RETURN(const std::optional<int> row,
                         FirstDifference(client_rows, *requester_.files));
  if (row &&
      std::ranges::count(differing_, client_rows[*row].path(), &cache::PathRecord::path) == 0)
    *differing_.Add() = client_rows[*row];
  return !row;
}

bool Waiter::FallBackToCaller() {
  return by_caller_ = requester_.executor != nullptr && task_->open_to_callers && !hit_to_verify_;
}

absl::Status Waiter::RunOutOfPatience(Turn turn) {
  // Whoever comes later must not wait for a stalled client either.
  const bool first_to_notice = turn == Turn::kStalled && job_->TurnAwayWaiters();
  if (job_->origin().lease) {
    engine_.counters().leases_lapsed += first_to_notice;
    return absl::OkStatus();
  }
  if (FallBackToCaller()) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      turn == Turn::kStalled
          ? "the client whose compile this one shares has stalled"
          : absl::StrCat("no worker was free within ", absl::FormatDuration(requester_.patience)));
}

// Leaves `answer_` unset if the result is of no use to this request.
absl::Status Waiter::TakeResult() {
  Job::Result result = job_->result();
  const bool own_files = started_job_ && job_->progress().provider == requester_.files.get();
  if (own_files && job_->origin().lease) {
    CUJIT_RETURN_IF_ERROR(result.answer.status());
  } else {
    // This also reports the failure, if it was this client that did not answer.
    CUJIT_ASSIGN_OR_RETURN(
        bool usable, Agrees(own_files ? cache::PathRecords() : result.manifest->client_rows()));
    if (usable && !own_files) {
      CUJIT_ASSIGN_OR_RETURN(usable, lookup_.Holds(*result.manifest));
    }
    if (!usable || result.abandoned) return absl::OkStatus();
  }
  // No worker would start.
  if (absl::IsUnavailable(result.answer.status()) && FallBackToCaller()) return absl::OkStatus();
  answered_by_ = job_;
  if (hit_to_verify_) {
    answer_ = Verify(std::move(result.answer));
    return absl::OkStatus();
  }
  CUJIT_ASSIGN_OR_RETURN(answer_, std::move(result.answer));
  if (!started_job_ && answer_->source == v1::CACHE_OUTCOME_MISS)
    answer_->source = joined_late_ ? v1::CACHE_OUTCOME_HIT : v1::CACHE_OUTCOME_JOINED;
  made_entry_ = answer_->source == v1::CACHE_OUTCOME_MISS && answer_->repeats == Repeats::kYes;
  return absl::OkStatus();
}

Answer Waiter::Verify(absl::StatusOr<Answer> fresh) {
  if (fresh.ok() && fresh->repeats == Repeats::kYes) {
    ++engine_.counters().verified_hits;
    if (!AreEqual(fresh->entry->outcome, hit_to_verify_->entry->outcome)) {
      ++engine_.counters().wrong_hits;
      const auto& inputs = task_->action.inputs();
      LOG(WARNING) << "Compiled again, "
                   << absl::Utf8SafeCEscape(inputs.empty() ? task_->tool.name() : inputs[0].name())
                   << " differs from its hit";
      return *std::move(fresh);
    }
  }
  answered_by_ = nullptr;
  return *hit_to_verify_;
}

bool Waiter::IsStored(bool wait) {
  if (answered_by_ == nullptr) return true;
  Job::Progress seen = answered_by_->progress();
  while (wait && seen.stage < Job::kStored)
    seen = answered_by_->Await(seen, absl::InfiniteFuture(), {});
  return seen.stored;
}

void Waiter::Leave() {
  const std::shared_ptr<Job> job = std::exchange(job_, nullptr);
  if (job == nullptr) return;
  left_.push_back(job);
  --engine_.counters().waiting;
  if (job->RemoveWaiter(requester_.files)) engine_.Withdraw(*job);
}

}  // namespace cujit::engine
