#ifndef CUJIT_SERVER_API_REQUEST_COUNTERS_H_
#define CUJIT_SERVER_API_REQUEST_COUNTERS_H_

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "base/counter.h"
#include "base/mutex.h"
#include "cujit/v1/compile.pb.h"
#include "cujit/v1/daemon.pb.h"
#include "cujit/v1/explain.pb.h"

namespace cujit::api {

// The part of v1::GetStatsResponse that is about requests, which says what each means. Thread-safe.
class RequestCounters {
 public:
  // Gives "hit", "joined", "miss", "rejected" or "error". `seconds` is what the work took when it
  // was done.
  std::string_view Count(const absl::Status& status, bool success, v1::CacheOutcome source,
                         double seconds);
  void CountMiss(v1::MissReason reason) { ++miss_reasons_[reason]; }
  void Add(const v1::ReportFallbacksRequest& report);

  void CopyTo(v1::GetStatsResponse& stats);

 private:
  Counter hits_;
  Counter joined_;
  Counter misses_;
  Counter rejected_;
  Counter errors_;
  Counter saved_nanoseconds_;
  std::array<std::atomic<uint64_t>, v1::MissReason_ARRAYSIZE> miss_reasons_{};
  Mutex mutex_;
  v1::Fallbacks fallbacks_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, uint64_t> undocumented_calls_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_REQUEST_COUNTERS_H_
