#ifndef CUJIT_CACHE_LRU_TABLE_H_
#define CUJIT_CACHE_LRU_TABLE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cache/database.h"
#include "cache/record.h"

namespace cujit::cache {

// Checksummed records in order of last use, with their totals, all kept in the database so that
// opening takes the same time at any size. docs/cache.md gives the rows.
//
// The const calls are safe beside anything. The caller serialises the other calls, and discards the
// table after one of them fails.
class LruTable {
 public:
  struct Totals {
    uint64_t clock = 0;  // The highest stamp written.
    uint64_t bytes = 0;
    uint64_t garbage_bytes = 0;  // Deleted, and perhaps still on disk.
    uint64_t entries = 0;
    uint64_t artifacts = 0;
  };
  // For each key, when it was last used.
  using Uses = absl::flat_hash_map<std::string, uint64_t>;

  // Gives the few bytes about a record that its index row is to hold. `size_of` gives the size of
  // another record's value, or 0 if there is none.
  using Summarizer = std::function<std::string(
      const Record& record, absl::FunctionRef<uint64_t(std::string_view key)> size_of)>;
  // A record, as the index has it. What an older format lacks is empty or 0.
  struct Listed {
    std::string_view key;
    uint64_t stamp;
    uint64_t used_at_ms;
    std::string_view summary;
  };

  static absl::StatusOr<std::unique_ptr<LruTable>> Open(const std::string& path,
                                                        uint64_t budget_bytes,
                                                        Summarizer summarize = nullptr);

  // What a record counts for in `Totals::bytes`.
  static uint64_t Weight(const Record& record);

  // The index row that leads to a record. Its value starts with the key of the record's data row.
  static std::string SlotRow(std::string_view key);
  // A data row is a record's value and then a checksum of that and the record's key.
  static bool PassesChecksum(std::string_view key, std::string_view data_row);

  // DATA_LOSS if the record fails its checksum.
  absl::StatusOr<std::optional<std::string>> Read(std::string_view key) const;
  absl::StatusOr<bool> Has(std::string_view key) const;
  // Of its value. 0 if there is none, or the index fails.
  uint64_t SizeOf(std::string_view key) const;
  // Up to `most` keys with the same tag as `first`, in order, from that one on.
  absl::StatusOr<std::vector<std::string>> Keys(std::string_view first, size_t most) const;
  // Visits every record with that tag, and reads none of their values.
  absl::Status Survey(char tag, absl::FunctionRef<void(const Listed&)> visit) const;
  // For a record that an older format has left without one. Empty if it has gone.
  absl::StatusOr<std::string> Summarize(std::string_view key) const;

  // Stamps the records from `first_stamp` up. A stamp is never used twice. An artifact or manifest
  // that is already there is only restamped, since its key names its content.
  absl::Status Write(std::span<const Record> records, uint64_t first_stamp, bool summarize = true);

  absl::Status Restamp(const Uses& uses);
  // Gives those of the records that lack a summary theirs.
  absl::Status AddSummaries(std::span<const std::string> keys);

  // Drops those of the records that were last used no later than that stamp, and gives the size of
  // their values.
  absl::StatusOr<uint64_t> Erase(std::span<const std::string> keys, uint64_t last_stamp);

  // Drops the least recently used records until at most `target_bytes` are left; returns their
  // keys.
  absl::StatusOr<std::vector<std::string>> Evict(uint64_t target_bytes);

  // Notes that `bytes` of garbage have left the disk.
  absl::Status Collected(uint64_t bytes);

  const Totals& totals() const { return totals_; }
  Database& database() const { return *database_; }

 private:
  // Where a record's value is, when it was last used, and its weight.
  struct Slot {
    uint64_t id;
    uint64_t stamp;
    uint64_t weight;
    uint64_t used_at_ms;
    std::string summary;
  };

  LruTable(std::unique_ptr<Database> database, Summarizer summarize)
      : database_(std::move(database)), summarize_(std::move(summarize)) {}

  // Sets all but the summary, which it gives.
  static absl::StatusOr<std::string_view> ReadSlot(std::string_view row, Slot& slot);
  // `beside` are being written together with it.
  std::string SummaryOf(const Record& record, std::span<const Record> beside) const;
  absl::StatusOr<std::optional<Slot>> FindSlot(std::string_view key) const;
  void Place(std::string_view key, const Slot& slot, Database::Batch& batch);
  void Move(std::string_view key, Slot slot, uint64_t stamp, Database::Batch& batch);
  void Remove(std::string_view key, const Slot& slot, Database::Batch& batch);
  uint64_t* CountOf(std::string_view key);
  absl::Status Commit(Database::Batch& batch);

  const std::unique_ptr<Database> database_;
  const Summarizer summarize_;
  Totals totals_;
  // No stamp is lower. Spares each eviction a walk over the deletion marks of the last.
  uint64_t oldest_stamp_ = 0;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_LRU_TABLE_H_
