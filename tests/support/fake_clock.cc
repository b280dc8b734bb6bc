#include "tests/support/fake_clock.h"

#include <algorithm>

namespace cujit::testing {
namespace {

// Lets a wait give up two mutexes in one step, so that it can miss neither its owner's notification
// nor the clock's.
struct BothMutexes {
  void lock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    outer.lock();
    inner.lock();
  }
  void unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    inner.unlock();
    outer.unlock();
  }

  Mutex& outer;
  Mutex& inner;
};

}  // namespace

absl::Time FakeClock::Now() {
  const MutexLock lock(mutex_);
  return now_;
}

void FakeClock::Wait(CondVar& changed, Mutex& mutex, absl::Time deadline) {
  const MutexLock lock(mutex_);
  if (now_ >= deadline) return;
  const auto sleeper = sleepers_.insert(sleepers_.end(), {&changed, deadline});
  sleeper_added_.notify_all();
  BothMutexes both{mutex, mutex_};
  changed.wait(both);  // NOLINT(bugprone-spuriously-wake-up-functions): it may return early.
  sleepers_.erase(sleeper);
}

void FakeClock::Advance(absl::Duration time) {
  const MutexLock lock(mutex_);
  now_ += time;
  for (const Sleeper& sleeper : sleepers_) {
    if (now_ >= sleeper.deadline) sleeper.changed->notify_all();
  }
}

void FakeClock::AwaitSleepers(int count, absl::Duration above, absl::Duration up_to) {
  const MutexLock lock(mutex_);
  while (std::ranges::count_if(sleepers_, [&, now = now_](const Sleeper& sleeper) {
           return sleeper.deadline - now > above && sleeper.deadline - now <= up_to;
         }) < count)
    sleeper_added_.wait(mutex_);
}

}  // namespace cujit::testing
