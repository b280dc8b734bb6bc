// How long a run has waited for compiles, and how much sooner it has ended than without cujit.
#ifndef CUJIT_CLIENT_CLI_RUN_TIMES_H_
#define CUJIT_CLIENT_CLI_RUN_TIMES_H_

#include <span>

#include "client/cli/run_events.h"

namespace cujit::cli {

// In microseconds. What is lost is negative.
struct Times {
  int64_t spent = 0;
  int64_t saved = 0;
};

// The events are in the order of ReadEvents. A graph's compile holds those of its kernels, and a
// kernel's that of ptxas, so neither function counts what is spent within another event.

// Over all threads and processes.
Times AddedUp(std::span<const Event* const> events);

// An estimate of what a clock shows. It takes threads that were served side by side to have
// compiled side by side too.
Times ByTheClock(std::span<const Event* const> events);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_RUN_TIMES_H_
