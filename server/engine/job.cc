#include "server/engine/job.h"

#include <algorithm>
#include <utility>

namespace cujit::engine {

Job::Job(Origin origin, std::shared_ptr<FileSource> provider, Clock& clock)
    : origin_(std::move(origin)),
      clock_(clock),
      progress_{.provider = provider.get()},
      waiters_{provider},
      provider_(std::move(provider)) {}

bool Job::AddWaiter(std::shared_ptr<FileSource> files) {
  const MutexLock lock(mutex_);
  if (takes_waiters_) waiters_.push_back(std::move(files));
  return takes_waiters_;
}

bool Job::RemoveWaiter(const std::shared_ptr<FileSource>& files) {
  {
    const MutexLock lock(mutex_);
    waiters_.erase(std::ranges::find(waiters_, files));
    if (!waiters_.empty() || progress_.stage >= kFinished) return false;
    takes_waiters_ = false;
  }
  return stop_.request_stop();
}

bool Job::TurnAwayWaiters() {
  const MutexLock lock(mutex_);
  return std::exchange(takes_waiters_, false);
}

bool Job::TakesWaiters() const {
  const MutexLock lock(mutex_);
  return takes_waiters_;
}

Job::Progress Job::progress() const {
  const MutexLock lock(mutex_);
  return progress_;
}

Job::Progress Job::Await(const Progress& seen, absl::Time deadline, const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] {
    const MutexLock lock(mutex_);
    woken_.notify_all();
  });
  const MutexLock lock(mutex_);
  while (progress_.wakeups == seen.wakeups && !stop.stop_requested() && clock_.Now() < deadline)
    clock_.Wait(woken_, mutex_, deadline);
  return progress_;
}

void Job::Wake() {
  ++progress_.wakeups;
  woken_.notify_all();
}

void Job::WakeWaiters() {
  const MutexLock lock(mutex_);
  Wake();
}

cache::PathRecords Job::ClientRows() const {
  const MutexLock lock(mutex_);
  return client_rows_;
}

Job::Result Job::result() const {
  const MutexLock lock(mutex_);
  return result_;
}

bool Job::Advance(Stage from, Stage to) {
  const MutexLock lock(mutex_);
  if (progress_.stage != from) return false;
  progress_.stage = to;
  if (to == kQueued) progress_.queued_at = clock_.Now();
  Wake();
  return true;
}

std::shared_ptr<FileSource> Job::provider() const {
  const MutexLock lock(mutex_);
  return provider_;
}

void Job::SetProvider(std::shared_ptr<FileSource> files) {
  const MutexLock lock(mutex_);
  progress_.provider = files.get();
  provider_.swap(files);
  Wake();
}

std::vector<std::shared_ptr<FileSource>> Job::Waiters() const {
  const MutexLock lock(mutex_);
  return waiters_;
}

void Job::SetAwaitingProvider(bool awaiting) {
  const MutexLock lock(mutex_);
  progress_.silent_since = awaiting ? clock_.Now() : absl::InfiniteFuture();
}

void Job::AddClientRow(cache::PathRecord row) {
  const MutexLock lock(mutex_);
  client_rows_.Add(std::move(row));
  ++progress_.client_rows;
}

void Job::ClearClientRows() {
  const MutexLock lock(mutex_);
  client_rows_.Clear();
}

void Job::Finish(Result result) {
  const MutexLock lock(mutex_);
  if (!result.answer.ok() || result.answer->repeats != Repeats::kYes) takes_waiters_ = false;
  result_ = std::move(result);
  progress_.stage = kFinished;
  Wake();
}

void Job::NoteStored(bool stored) {
  const MutexLock lock(mutex_);
  takes_waiters_ &= stored;
  progress_.stored = stored;
  progress_.stage = kStored;
  Wake();
}

}  // namespace cujit::engine
