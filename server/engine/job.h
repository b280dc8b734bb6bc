#ifndef CUJIT_SERVER_ENGINE_JOB_H_
#define CUJIT_SERVER_ENGINE_JOB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "server/engine/task.h"

namespace cujit::engine {

// One run of a task, shared by every request that waits for it. It belongs to none of them: it
// goes on for as long as any waits, and reads the client's files through one of them, its provider.
// This class is only the state that the running thread and the waiting ones share. Thread-safe.
class Job {
 public:
  enum Stage {
    kNew,       // It may be asking the shared tier, or waiting for another node.
    kQueued,    // It waits for a worker.
    kRunning,   // An executor has it.
    kFinished,  // It has its result, which is being stored.
    kStored,    // That has been tried.
    kClosed,    // Nothing more will happen.
  };

  // For a job that a caller runs.
  struct Lease {
    // The task's key for the caller's user.
    cache::Key key;
    // How long the caller may be silent.
    absl::Duration term;
  };

  // What is fixed from the start, by the request that starts it.
  struct Origin {
    std::shared_ptr<const Task> task;
    std::optional<Lease> lease;
    std::string user;
    std::optional<uint32_t> uid;
    uint64_t client = 0;
    v1::Priority priority = v1::PRIORITY_NORMAL;
    // Some of the starter's files that set it apart from other jobs with this key, so that a
    // request with yet other files need not wait until this job gets as far as reading them.
    cache::PathRecords distinctive_rows;
    // The cache has entries with this key, but for other files.
    bool other_files_cached = false;
    // It checks a hit, so it must run here and take no shortcut.
    bool verifies = false;
  };

  struct Progress {
    Stage stage = kNew;
    absl::Time queued_at;
    const FileSource* provider = nullptr;
    // Since when it has waited for a word from its provider. The infinite future if it does not.
    absl::Time silent_since = absl::InfiniteFuture();
    // How many rows it has added in all.
    int client_rows = 0;
    bool stored = false;
    // Rises whenever waiters are woken.
    uint64_t wakeups = 0;
  };

  struct Result {
    absl::StatusOr<Answer> answer = absl::CancelledError();
    // The files that led to that end, even to an error. It is no news to anyone with other files.
    std::shared_ptr<const cache::Manifest> manifest;
    // It ended for want of a client, which says nothing about the action.
    bool abandoned = false;
  };

  Job(Origin origin, std::shared_ptr<FileSource> provider, Clock& clock);

  const Origin& origin() const { return origin_; }
  const Task& task() const { return *origin_.task; }
  // Where its outcome goes.
  const cache::Key& key() const { return origin_.lease ? origin_.lease->key : task().key; }
  // Stops when the last waiter has left.
  std::stop_token stop_token() const { return stop_.get_token(); }

  // For those who wait.

  // False if it takes no more, since it has been stopped, has stalled, or has nothing to store.
  bool AddWaiter(std::shared_ptr<FileSource> files);
  // Says whether that has stopped the job.
  bool RemoveWaiter(const std::shared_ptr<FileSource>& files);
  // Says whether it took waiters until now.
  bool TurnAwayWaiters();
  bool TakesWaiters() const;
  Progress progress() const;
  // Returns once waiters have been woken since `seen`, at the deadline, or on `stop`.
  Progress Await(const Progress& seen, absl::Time deadline, const std::stop_token& stop);
  void WakeWaiters();
  // What it has found of its provider's files so far.
  cache::PathRecords ClientRows() const;
  // From kFinished on.
  Result result() const;

  // For the thread that runs it.

  // False if it is not at `from`.
  bool Advance(Stage from, Stage to);
  std::shared_ptr<FileSource> provider() const;
  void SetProvider(std::shared_ptr<FileSource> files);
  std::vector<std::shared_ptr<FileSource>> Waiters() const;
  // Starts the provider's silence afresh, or ends it.
  void SetAwaitingProvider(bool awaiting);
  void AddClientRow(cache::PathRecord row);
  void ClearClientRows();
  void Finish(Result result);
  void NoteStored(bool stored);

 private:
  void Wake() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Origin origin_;
  Clock& clock_;
  std::stop_source stop_;

  mutable Mutex mutex_;
  CondVar woken_;
  Progress progress_ ABSL_GUARDED_BY(mutex_);
  bool takes_waiters_ ABSL_GUARDED_BY(mutex_) = true;
  std::vector<std::shared_ptr<FileSource>> waiters_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<FileSource> provider_ ABSL_GUARDED_BY(mutex_);
  cache::PathRecords client_rows_ ABSL_GUARDED_BY(mutex_);
  Result result_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_JOB_H_
