#include "server/engine/counters.h"

namespace cujit::engine {

void Counters::CopyTo(v1::GetStatsResponse& stats) const {
  stats.set_hits(hits);
  stats.set_joined(joined);
  stats.set_misses(misses);
  stats.set_rejected(rejected);
  stats.set_errors(errors);
  stats.set_requests(stats.hits() + stats.joined() + stats.misses() + stats.rejected() +
                     stats.errors());
  stats.set_compiles(compiles);
  stats.set_compile_seconds(compile_seconds);
  stats.set_saved_seconds(saved_seconds);
  stats.set_crashes(crashes);
  stats.set_timeouts(timeouts);
  stats.set_cancellations(cancellations);
  stats.mutable_not_stored()->set_time_macro(time_macro);
  stats.mutable_not_stored()->set_timed(timed);
  stats.mutable_not_stored()->set_store_refused(store_refused);
  stats.mutable_workers()->set_waiting(waiting);
}

}  // namespace cujit::engine
