#include "server/api/request_counters.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace cujit::api {
namespace {

constexpr size_t kMostEntryPoints = 64;
constexpr size_t kLongestEntryPoint = 64;

bool IsEntryPoint(std::string_view name) {
  return !name.empty() && name.size() <= kLongestEntryPoint &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

}  // namespace

std::string_view RequestCounters::Count(const absl::Status& status, bool success,
                                        v1::CacheOutcome source, double seconds) {
  const auto count = [](Counter& counter, std::string_view outcome) {
    counter.Add();
    return outcome;
  };
  if (!status.ok()) return count(errors_, "error");
  if (source != v1::CACHE_OUTCOME_MISS)
    saved_nanoseconds_.Add(static_cast<uint64_t>(seconds * 1e9));
  if (!success) return count(rejected_, "rejected");
  if (source == v1::CACHE_OUTCOME_MISS) return count(misses_, "miss");
  return source == v1::CACHE_OUTCOME_HIT ? count(hits_, "hit") : count(joined_, "joined");
}

void RequestCounters::Add(const v1::ReportFallbacksRequest& report) {
  const v1::Fallbacks& more = report.fallbacks();
  const google::protobuf::Reflection& fields = *v1::Fallbacks::GetReflection();
  const MutexLock lock(mutex_);
  for (int i = 0; i < v1::Fallbacks::descriptor()->field_count(); ++i) {
    const auto* field = v1::Fallbacks::descriptor()->field(i);
    fields.SetUInt64(&fallbacks_, field,
                     fields.GetUInt64(fallbacks_, field) + fields.GetUInt64(more, field));
  }
  const std::string& name = report.entry_point();
  if (IsEntryPoint(name) &&
      (undocumented_calls_.size() < kMostEntryPoints || undocumented_calls_.contains(name)))
    ++undocumented_calls_[name];
}

void RequestCounters::CopyTo(v1::GetStatsResponse& stats) {
  stats.set_hits(hits_.value());
  stats.set_joined(joined_.value());
  stats.set_misses(misses_.value());
  stats.set_rejected(rejected_.value());
  stats.set_errors(errors_.value());
  stats.set_requests(stats.hits() + stats.joined() + stats.misses() + stats.rejected() +
                     stats.errors());
  stats.set_saved_seconds(static_cast<double>(saved_nanoseconds_.value()) / 1e9);
  v1::MissReasons& reasons = *stats.mutable_miss_reasons();
  reasons.set_first_seen(miss_reasons_[v1::MISS_REASON_FIRST_SEEN]);
  reasons.set_source(miss_reasons_[v1::MISS_REASON_SOURCE]);
  reasons.set_header(miss_reasons_[v1::MISS_REASON_HEADER]);
  reasons.set_option(miss_reasons_[v1::MISS_REASON_OPTION]);
  reasons.set_toolkit(miss_reasons_[v1::MISS_REASON_TOOLKIT]);
  reasons.set_place(miss_reasons_[v1::MISS_REASON_PLACE]);
  reasons.set_not_kept(miss_reasons_[v1::MISS_REASON_NOT_KEPT]);
  const MutexLock lock(mutex_);
  *stats.mutable_fallbacks() = fallbacks_;
  stats.mutable_undocumented_calls()->insert(undocumented_calls_.begin(),
                                             undocumented_calls_.end());
}

}  // namespace cujit::api
