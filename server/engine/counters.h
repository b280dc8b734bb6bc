#ifndef CUJIT_SERVER_ENGINE_COUNTERS_H_
#define CUJIT_SERVER_ENGINE_COUNTERS_H_

#include <array>
#include <atomic>
#include <mutex>

#include "cujit/v1/daemon.pb.h"
#include "cujit/v1/explain.pb.h"

namespace cujit::engine {

// The counters of v1::GetStatsResponse, which says what they mean. Thread-safe.
struct Counters {
  void CopyTo(v1::GetStatsResponse& stats);
  void Add(const v1::Fallbacks& more);

  std::atomic<uint64_t> hits = 0;
  std::atomic<uint64_t> joined = 0;
  std::atomic<uint64_t> misses = 0;
  std::atomic<uint64_t> rejected = 0;
  std::atomic<uint64_t> errors = 0;
  std::atomic<uint64_t> compiles = 0;
  std::atomic<double> compile_seconds = 0;
  std::atomic<double> saved_seconds = 0;
  std::atomic<uint64_t> crashes = 0;
  std::atomic<uint64_t> timeouts = 0;
  std::atomic<uint64_t> cancellations = 0;
  std::atomic<uint64_t> time_macro = 0;
  std::atomic<uint64_t> timed = 0;
  std::atomic<uint64_t> store_refused = 0;
  std::atomic<uint64_t> waiting = 0;
  std::atomic<uint64_t> queued = 0;
  std::atomic<uint64_t> header_bytes = 0;
  std::atomic<uint64_t> pch_built = 0;
  std::atomic<uint64_t> pch_used = 0;
  std::atomic<uint64_t> pch_distrusted = 0;
  std::atomic<uint64_t> verified_hits = 0;
  std::atomic<uint64_t> wrong_hits = 0;
  std::atomic<uint64_t> quarantined = 0;
  std::array<std::atomic<uint64_t>, v1::MissReason_ARRAYSIZE> miss_reasons{};

  std::mutex fallbacks_mutex;
  v1::Fallbacks fallbacks;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_COUNTERS_H_
