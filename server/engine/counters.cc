#include "server/engine/counters.h"

namespace cujit::engine {

void Counters::Add(const v1::Fallbacks& more) {
  const google::protobuf::Reflection& fields = *v1::Fallbacks::GetReflection();
  const std::lock_guard lock(fallbacks_mutex);
  for (int i = 0; i < v1::Fallbacks::descriptor()->field_count(); ++i) {
    const auto* field = v1::Fallbacks::descriptor()->field(i);
    fields.SetUInt64(&fallbacks, field,
                     fields.GetUInt64(fallbacks, field) + fields.GetUInt64(more, field));
  }
}

void Counters::CopyTo(v1::GetStatsResponse& stats) {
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
  stats.mutable_workers()->set_queued(queued);
  stats.set_header_bytes(header_bytes);
  stats.mutable_pch()->set_built(pch_built);
  stats.mutable_pch()->set_used(pch_used);
  stats.mutable_pch()->set_distrusted(pch_distrusted);
  stats.set_verified_hits(verified_hits);
  stats.set_wrong_hits(wrong_hits);
  stats.set_quarantined(quarantined);

  v1::MissReasons& reasons = *stats.mutable_miss_reasons();
  reasons.set_first_seen(miss_reasons[v1::MISS_REASON_FIRST_SEEN]);
  reasons.set_source(miss_reasons[v1::MISS_REASON_SOURCE]);
  reasons.set_header(miss_reasons[v1::MISS_REASON_HEADER]);
  reasons.set_option(miss_reasons[v1::MISS_REASON_OPTION]);
  reasons.set_toolkit(miss_reasons[v1::MISS_REASON_TOOLKIT]);
  reasons.set_place(miss_reasons[v1::MISS_REASON_PLACE]);
  reasons.set_not_kept(miss_reasons[v1::MISS_REASON_NOT_KEPT]);

  const std::lock_guard lock(fallbacks_mutex);
  *stats.mutable_fallbacks() = fallbacks;
}

}  // namespace cujit::engine
