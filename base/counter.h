#ifndef CUJIT_BASE_COUNTER_H_
#define CUJIT_BASE_COUNTER_H_

#include <array>
#include <atomic>
#include <cstdint>

namespace cujit {

// A number from 0 that stays the same for each thread, for spreading threads over several copies
// of something that they would otherwise contend for.
inline uint32_t ThreadNumber() {
  static std::atomic<uint32_t> threads = 0;
  thread_local const uint32_t number = threads++;
  return number;
}

// A count that many threads raise at once without passing one cache line around. Thread-safe.
class Counter {
 public:
  void Add(uint64_t amount = 1) {
    shards_[ThreadNumber() % shards_.size()].value.fetch_add(amount, std::memory_order_relaxed);
  }

  uint64_t value() const {
    uint64_t sum = 0;
    for (const Shard& shard : shards_) sum += shard.value.load(std::memory_order_relaxed);
    return sum;
  }

 private:
  struct alignas(64) Shard {
    std::atomic<uint64_t> value = 0;
  };

  std::array<Shard, 32> shards_;
};

}  // namespace cujit

#endif  // CUJIT_BASE_COUNTER_H_
