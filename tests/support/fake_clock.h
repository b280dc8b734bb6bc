#ifndef CUJIT_TESTS_SUPPORT_FAKE_CLOCK_H_
#define CUJIT_TESTS_SUPPORT_FAKE_CLOCK_H_

#include <list>

#include "base/clock.h"
#include "base/mutex.h"

namespace cujit::testing {

// A clock that moves only when a test moves it. Thread-safe.
class FakeClock : public Clock {
 public:
  absl::Time Now() override;
  void Wait(CondVar& changed, Mutex& mutex, absl::Time deadline) override
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Wakes the threads whose deadlines this reaches.
  void Advance(absl::Duration time);

  // Returns once `count` threads are in Wait with more than `above` and at most `up_to` still to
  // go. This is how a test knows that a thread has done all that it can for now.
  void AwaitSleepers(int count, absl::Duration above = absl::ZeroDuration(),
                     absl::Duration up_to = absl::InfiniteDuration());

 private:
  struct Sleeper {
    CondVar* changed;
    absl::Time deadline;
  };

  Mutex mutex_;
  CondVar sleeper_added_;
  absl::Time now_ ABSL_GUARDED_BY(mutex_) = absl::UnixEpoch();
  std::list<Sleeper> sleepers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_FAKE_CLOCK_H_
