#ifndef CUJIT_BASE_CLOCK_H_
#define CUJIT_BASE_CLOCK_H_

#include "absl/time/time.h"
#include "base/mutex.h"

namespace cujit {

// The time, and waiting for it, in a form that tests can replace. Thread-safe.
class Clock {
 public:
  // It runs steadily from an arbitrary start, whatever is done to the date.
  static Clock& Real();

  virtual ~Clock() = default;

  virtual absl::Time Now() = 0;

  // Waits on `changed` until it is notified or the deadline has come. It may also return early.
  virtual void Wait(CondVar& changed, Mutex& mutex, absl::Time deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) = 0;
};

}  // namespace cujit

#endif  // CUJIT_BASE_CLOCK_H_
