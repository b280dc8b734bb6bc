#include "server/engine/counters.h"

namespace cujit::engine {

void Counters::CountNotStored(Repeats reason) {
  ++(reason == Repeats::kNoTimeMacro ? time_macro
     : reason == Repeats::kNoTimings ? timed
                                     : doubtful);
}

void Counters::CopyTo(v1::GetStatsResponse& stats) const {
  stats.set_compile_seconds(compile_seconds);
  stats.set_crashes(crashes);
  stats.set_timeouts(timeouts);
  stats.set_cancellations(cancellations);
  stats.mutable_not_stored()->set_time_macro(time_macro);
  stats.mutable_not_stored()->set_timed(timed);
  stats.mutable_not_stored()->set_doubtful(doubtful);
  stats.mutable_not_stored()->set_store_refused(store_refused);
  stats.mutable_workers()->set_waiting(waiting);
  stats.mutable_workers()->set_queued(queued);
  stats.set_verified_hits(verified_hits);
  stats.set_wrong_hits(wrong_hits);
  stats.set_quarantined(quarantined);
  stats.mutable_leases()->set_granted(leases_granted);
  stats.mutable_leases()->set_handed_in(leases_handed_in);
  stats.mutable_leases()->set_lapsed(leases_lapsed);
}

}  // namespace cujit::engine
