#ifndef CUJIT_TESTS_SUPPORT_FAKE_EXECUTOR_H_
#define CUJIT_TESTS_SUPPORT_FAKE_EXECUTOR_H_

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "server/engine/executor.h"
#include "server/engine/job.h"

namespace cujit::testing {

// A pretend compiler, to stand for the daemon's workers or for the holder of a lease. It reads each
// of the action's arguments as a path. Its one output is the name of the first input and then the
// texts of those files, as in "k(one,two)", with "-" where there is no file. A file with the text
// "error" is a compile error. Thread-safe.
class FakeExecutor : public engine::Executor {
 public:
  enum Point { kNowhere, kBeforeReading, kAfterReading };

  absl::StatusOr<engine::Execution> Execute(engine::JobFiles& files) override;

  // For a task, which owns its worker: an executor that passes its jobs to this one.
  std::unique_ptr<engine::Executor> NewHandle();

  // Runs wait at this point, until another is chosen or their job is stopped.
  void PauseAt(Point point);
  void Resume() { PauseAt(kNowhere); }
  // Returns once so many runs wait at the point that was chosen last.
  void AwaitPaused(int count = 1);
  // Renews the leases of the runs that wait.
  void RenewLeases();

  // These apply to the runs that end from now on.
  void FailWith(absl::Status failure);
  void SetRepeats(engine::Repeats repeats);
  void SetLog(std::string log);

  // The first input's name for each run so far, in the order in which they began.
  std::vector<std::string> runs();

 private:
  struct Paused {
    engine::Job* job;
    Point point;
  };

  absl::Status Pass(Point point, engine::Job& job);

  Mutex mutex_;
  CondVar changed_;
  Point pause_at_ ABSL_GUARDED_BY(mutex_) = kNowhere;
  std::list<Paused> paused_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> runs_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  engine::Repeats repeats_ ABSL_GUARDED_BY(mutex_) = engine::Repeats::kYes;
  std::string log_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_FAKE_EXECUTOR_H_
