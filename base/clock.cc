#include "base/clock.h"

#include <algorithm>
#include <chrono>

namespace cujit {
namespace {

class SteadyClock : public Clock {
 public:
  absl::Time Now() override {
    return absl::UnixEpoch() +
           absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
  }

  void Wait(CondVar& changed, Mutex& mutex, absl::Time deadline) override {
    changed.wait_for(mutex, absl::ToChronoNanoseconds(std::min(deadline - Now(), absl::Hours(1))));
  }
};

}  // namespace

Clock& Clock::Real() {
  static Clock* const clock = new SteadyClock;
  return *clock;
}

}  // namespace cujit
