#ifndef CUJIT_CACHE_STORE_H_
#define CUJIT_CACHE_STORE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <thread>

#include "cache/lru_table.h"

namespace cujit::cache {

// Records on disk under a size limit, the least recently used going first. Thread-safe.
//
// It never fails its caller: while it is damaged, full or of a newer format it finds nothing and
// keeps nothing. A thread of its own writes uses down, gives space back and mends the store.
class Store {
 public:
  static constexpr int kFormat = 1;

  struct Options {
    std::string path;
    uint64_t max_bytes = 0;
    // Told each key that is evicted.
    std::function<void(std::string_view key)> on_evict = [](std::string_view) {};
    // Told when every record has gone.
    std::function<void()> on_reset = [] {};
  };

  struct Stats {
    uint64_t entries = 0;
    uint64_t artifacts = 0;
    uint64_t bytes = 0;
    uint64_t max_bytes = 0;
    uint64_t disk_bytes = 0;
    uint64_t evictions = 0;
    uint64_t damaged_reads = 0;
    uint64_t failed_writes = 0;
    std::string problem;  // Empty while the store is in use.
  };

  explicit Store(Options options);
  ~Store();

  std::optional<std::string> Get(std::string_view key);

  // Keeps all of the records or none, and says which.
  bool Put(std::span<const Record> records);

  // Notes a use, in memory. Never waits for the disk.
  void Touch(std::string_view key);

  absl::Status Clear();
  Stats GetStats();

  // For tests: returns when the store's thread has done all that was due.
  void Settle();

 private:
  // These three need `mutex_`.
  void Reopen(bool wipe);
  void Fail(const absl::Status& status);
  absl::Status MakeRoom(uint64_t incoming_bytes);

  absl::Status OpenTable(bool wipe);
  absl::Status WriteUses();
  bool WorkIsDue() const;
  void Collect(std::unique_lock<std::mutex>& lock);
  void Maintain();

  const Options options_;

  // Lock order: mutex_, table_mutex_, uses_mutex_.
  std::mutex mutex_;  // Serialises changes. Guards the fields down to `closing_`.
  std::condition_variable changed_;
  absl::Status problem_;
  uint64_t evictions_ = 0;
  uint64_t damaged_reads_ = 0;
  uint64_t failed_writes_ = 0;
  bool collecting_ = false;
  bool closing_ = false;

  // Reading `table_` takes either lock; replacing it takes both.
  std::shared_mutex table_mutex_;
  std::unique_ptr<LruTable> table_;
  uint64_t openings_ = 0;

  std::mutex uses_mutex_;
  LruTable::Uses uses_;
  uint64_t clock_ = 0;

  std::thread maintainer_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_STORE_H_
