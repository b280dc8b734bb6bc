#ifndef CUJIT_BASE_SHARDED_H_
#define CUJIT_BASE_SHARDED_H_

#include <array>
#include <atomic>
#include <cstdint>

namespace cujit {

// Several copies of something that every hit would otherwise write to, each in cache lines of its
// own. Threads are spread over them, and a thread always gets the same one.
template <typename T>
class Sharded {
 public:
  struct alignas(64) Shard : T {
    Shard() : T() {}
  };

  T& OfThisThread() { return shards_[ThreadNumber() % shards_.size()]; }
  const T& OfThisThread() const { return shards_[ThreadNumber() % shards_.size()]; }

  auto begin() { return shards_.begin(); }
  auto end() { return shards_.end(); }
  auto begin() const { return shards_.begin(); }
  auto end() const { return shards_.end(); }

 private:
  static uint32_t ThreadNumber() {
    static constinit std::atomic<uint32_t> threads = 0;
    thread_local const uint32_t number = threads++;
    return number;
  }

  std::array<Shard, 16> shards_;
};

}  // namespace cujit

#endif  // CUJIT_BASE_SHARDED_H_
