#ifndef CUJIT_BASE_COUNTER_H_
#define CUJIT_BASE_COUNTER_H_

#include <atomic>
#include <cstdint>

#include "base/sharded.h"

namespace cujit {

// A count that many threads raise at once without passing one cache line around. Thread-safe.
class Counter {
 public:
  void Add(uint64_t amount = 1) {
    shards_.OfThisThread().fetch_add(amount, std::memory_order_relaxed);
  }

  uint64_t value() const {
    uint64_t sum = 0;
    for (const std::atomic<uint64_t>& shard : shards_) sum += shard.load(std::memory_order_relaxed);
    return sum;
  }

 private:
  Sharded<std::atomic<uint64_t>> shards_;
};

}  // namespace cujit

#endif  // CUJIT_BASE_COUNTER_H_
