#ifndef CUJIT_SERVER_ENGINE_COUNTERS_H_
#define CUJIT_SERVER_ENGINE_COUNTERS_H_

#include <atomic>
#include <cstdint>

#include "cujit/v1/daemon.pb.h"

namespace cujit::engine {

// The counters of v1::GetStatsResponse, which says what they mean. Thread-safe, with no lock.
struct Counters {
  void CopyTo(v1::GetStatsResponse& stats) const;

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
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_COUNTERS_H_
