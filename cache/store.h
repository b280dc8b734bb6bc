#ifndef CUJIT_CACHE_STORE_H_
#define CUJIT_CACHE_STORE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>

#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "cache/held_folder.h"
#include "cache/lru_table.h"

namespace cujit::cache {

// Records on disk under a size limit, the least recently used going first. Thread-safe.
//
// It never fails its caller: while it is full or of a newer format it finds nothing and keeps
// nothing. A thread of its own writes uses down, gives space back and mends the store. A damaged
// table is set aside for a new one, into which that thread copies the records that are still whole.
class Store {
 public:
  static constexpr int kFormat = 3;

  struct Options {
    std::string path;
    uint64_t max_bytes = 0;
    LruTable::Summarizer summarize;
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
  // Runs `read` once the store is mended, and again for as long as that meets new damage. So no
  // Get in it misses a record that has only been set aside.
  void WhenMended(absl::FunctionRef<void()> read);
  // As in LruTable. It waits until the store is mended, and fails while it is not in use.
  absl::StatusOr<std::vector<std::string>> Keys(std::string_view first, size_t most);
  // The same holds for this. It has the latest uses, and each record's summary whatever its format.
  // Reads and writes go on meanwhile, and `visit` must not call the store.
  absl::Status Survey(char tag, absl::FunctionRef<void(const LruTable::Listed&)> visit);

  // Keeps all of the records or none, and says which.
  bool Put(std::span<const Record> records);

  // As in LruTable.
  absl::StatusOr<uint64_t> Erase(std::span<const std::string> keys,
                                 uint64_t last_stamp = UINT64_MAX);
  // Of a record's value, which it does not read. 0 if there is none.
  uint64_t SizeOf(std::string_view key);
  // Every later write or use gets a higher stamp.
  uint64_t LastStamp();

  // Notes a use, in memory. Never waits for the disk.
  void Touch(std::string_view key);
  // Rises with each Put and whenever uses are written down. While it stays the same, a second Touch
  // of a key would hardly change the order of eviction.
  uint64_t period() const { return period_; }

  uint64_t max_bytes() const { return options_.max_bytes; }
  absl::Status Clear();
  Stats GetStats();

  // For tests: returns when the store's thread has done all that was due.
  void Settle();

 private:
  // What becomes of the table that is there.
  enum class Old { kUse, kSetAside, kRemove };

  std::optional<std::string> Read(std::string_view key);
  absl::Status Write(std::span<const Record> records, uint64_t weight)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NoteFailedRead(const absl::Status& status, uint64_t opening);
  // Calls `use` once the store is mended, and again if it meets damage.
  absl::Status WithTable(absl::FunctionRef<absl::Status(LruTable&)> use);
  LruTable::Uses TakeUses();
  void Reopen(Old old) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Fail(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status MakeRoom(uint64_t incoming_bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status OpenTable(Old old) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WriteUses() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WorkIsDue() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Collect() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Mend() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Maintain();

  const Options options_;
  std::atomic<uint64_t> period_ = 1;

  Mutex mutex_ ABSL_ACQUIRED_BEFORE(table_mutex_);  // Serialises changes.
  CondVar changed_;
  HeldFolder folder_ ABSL_GUARDED_BY(mutex_);
  LruTable* table_ ABSL_GUARDED_BY(mutex_) = nullptr;  // The writer's view of `open_table_`.
  absl::Status problem_ ABSL_GUARDED_BY(mutex_);
  uint64_t evictions_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t damaged_reads_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t failed_writes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool collecting_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  // Whether a table that has been set aside is still to be copied, and since when. Both are changed
  // under the mutex.
  std::atomic<bool> mending_ = false;
  std::atomic<std::chrono::steady_clock::time_point> mending_since_;

  // Readers take only this, so they never wait for a write. Replacing the table takes both.
  SharedMutex table_mutex_ ABSL_ACQUIRED_BEFORE(uses_mutex_);
  std::unique_ptr<LruTable> open_table_ ABSL_GUARDED_BY(table_mutex_);
  std::atomic<uint64_t> openings_ = 0;

  Mutex uses_mutex_;
  LruTable::Uses uses_ ABSL_GUARDED_BY(uses_mutex_);
  uint64_t clock_ ABSL_GUARDED_BY(uses_mutex_) = 0;

  std::thread maintainer_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_STORE_H_
