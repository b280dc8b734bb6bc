#include "cache/lru_table.h"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <initializer_list>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cache/digest.h"

namespace cujit::cache {
namespace {

constexpr std::string_view kTotalsRow = "t";
constexpr std::string_view kEndOfUseRows = "v";

// Big-endian, so that rows sort by number.
std::string Pack(std::initializer_list<uint64_t> numbers) {
  std::string bytes;
  for (uint64_t number : numbers) {
    number = htobe64(number);
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  return bytes;
}

absl::Status Unpack(std::string_view bytes, std::initializer_list<uint64_t*> numbers) {
  if (bytes.size() != numbers.size() * sizeof(uint64_t)) {
    return absl::DataLossError("an index row has the wrong size");
  }
  for (uint64_t* number : numbers) {
    std::memcpy(number, bytes.data(), sizeof *number);
    *number = be64toh(*number);
    bytes.remove_prefix(sizeof *number);
  }
  return absl::OkStatus();
}

std::string UseRow(uint64_t stamp) { return "u" + Pack({stamp}); }

uint64_t NowInMs() { return absl::ToUnixMillis(absl::Now()); }

uint64_t SizeOfValue(std::string_view key, uint64_t weight) {
  return weight - std::min(weight, LruTable::Weight({std::string(key), ""}));
}

}  // namespace

absl::StatusOr<std::unique_ptr<LruTable>> LruTable::Open(const std::string& path,
                                                         uint64_t budget_bytes,
                                                         Summarizer summarize) {
  CUJIT_ASSIGN_OR_RETURN(std::unique_ptr<Database> database, Database::Open(path, budget_bytes));
  CUJIT_ASSIGN_OR_RETURN(const auto row, database->Get(Database::kIndex, kTotalsRow));
  std::unique_ptr<LruTable> table(new LruTable(std::move(database), std::move(summarize)));
  if (Totals& t = table->totals_; row) {
    CUJIT_RETURN_IF_ERROR(
        Unpack(*row, {&t.clock, &t.bytes, &t.garbage_bytes, &t.entries, &t.artifacts}));
  }
  return table;
}

uint64_t LruTable::Weight(const Record& record) {
  constexpr uint64_t kRowOverhead = 96;
  return record.value.size() + 2 * record.key.size() + kRowOverhead;
}

std::string LruTable::SlotRow(std::string_view key) { return absl::StrCat("k", key); }

bool LruTable::PassesChecksum(std::string_view key, std::string_view data_row) {
  return data_row.size() >= kFastHashSize &&
         data_row.ends_with(FastHash(data_row.substr(0, data_row.size() - kFastHashSize), key));
}

absl::StatusOr<std::string_view> LruTable::ReadSlot(std::string_view row, Slot& slot) {
  constexpr size_t kBeforeFormat3 = 3 * sizeof(uint64_t);
  constexpr size_t kBeforeSummary = 4 * sizeof(uint64_t);
  slot.used_at_ms = 0;
  CUJIT_RETURN_IF_ERROR(row.size() == kBeforeFormat3
                            ? Unpack(row, {&slot.id, &slot.stamp, &slot.weight})
                            : Unpack(row.substr(0, kBeforeSummary),
                                     {&slot.id, &slot.stamp, &slot.weight, &slot.used_at_ms}));
  return row.substr(std::min(row.size(), kBeforeSummary));
}

absl::StatusOr<std::optional<LruTable::Slot>> LruTable::FindSlot(std::string_view key) const {
  CUJIT_ASSIGN_OR_RETURN(const auto row, database_->Get(Database::kIndex, SlotRow(key)));
  if (!row) return std::nullopt;
  Slot slot{};
  CUJIT_ASSIGN_OR_RETURN(slot.summary, ReadSlot(*row, slot));
  return slot;
}

absl::StatusOr<std::optional<std::string>> LruTable::Read(std::string_view key) const {
  CUJIT_ASSIGN_OR_RETURN(const std::optional<Slot> slot, FindSlot(key));
  if (!slot) return std::nullopt;
  CUJIT_ASSIGN_OR_RETURN(auto row, database_->Get(Database::kData, Pack({slot->id})));
  if (!row) {
    CUJIT_ASSIGN_OR_RETURN(const std::optional<Slot> again, FindSlot(key));
    if (again && again->id == slot->id) return absl::DataLossError("a record has lost its value");
    return Read(key);  // Evicted or replaced between the two reads.
  }
  if (!PassesChecksum(key, *row)) return absl::DataLossError("a record fails its checksum");
  row->resize(row->size() - kFastHashSize);
  return row;
}

absl::StatusOr<bool> LruTable::Has(std::string_view key) const {
  CUJIT_ASSIGN_OR_RETURN(const std::optional<Slot> slot, FindSlot(key));
  return slot.has_value();
}

absl::StatusOr<std::vector<std::string>> LruTable::Keys(std::string_view first, size_t most) const {
  std::vector<std::string> keys;
  const char next_tag = static_cast<char>(first.front() + 1);
  CUJIT_RETURN_IF_ERROR(database_->Scan(SlotRow(first), SlotRow({&next_tag, 1}),
                                        [&](std::string_view row, std::string_view /*slot*/) {
                                          keys.emplace_back(row.substr(1));
                                          return keys.size() < most;
                                        }));
  return keys;
}

absl::Status LruTable::Survey(char tag, absl::FunctionRef<void(const Listed&)> visit) const {
  const char next_tag = static_cast<char>(tag + 1);
  absl::StatusOr<std::string_view> summary = "";
  Slot slot{};
  CUJIT_RETURN_IF_ERROR(
      database_->Scan(SlotRow({&tag, 1}), SlotRow({&next_tag, 1}),
                      [&](std::string_view row, std::string_view value) {
                        summary = ReadSlot(value, slot);
                        if (summary.ok())
                          visit({row.substr(1), slot.stamp, slot.used_at_ms, *summary});
                        return summary.ok();
                      }));
  return summary.status();
}

uint64_t LruTable::SizeOf(std::string_view key) const {
  const std::optional<Slot> slot = FindSlot(key).value_or(std::nullopt);
  return slot ? SizeOfValue(key, slot->weight) : 0;
}

std::string LruTable::SummaryOf(const Record& record, std::span<const Record> beside) const {
  if (summarize_ == nullptr) return "";
  return summarize_(record, [&](std::string_view key) -> uint64_t {
    if (const auto found = std::ranges::find(beside, key, &Record::key); found != beside.end())
      return found->value.size();
    return SizeOf(key);
  });
}

absl::StatusOr<std::string> LruTable::Summarize(std::string_view key) const {
  CUJIT_ASSIGN_OR_RETURN(const std::optional<std::string> value, Read(key));
  return value ? SummaryOf({std::string(key), *value}, {}) : "";
}

absl::Status LruTable::Write(std::span<const Record> records, uint64_t first_stamp,
                             bool summarize) {
  Database::Batch batch(*database_);
  uint64_t next_stamp = first_stamp;
  for (const Record& record : records) {
    const uint64_t stamp = next_stamp++;
    CUJIT_ASSIGN_OR_RETURN(const std::optional<Slot> old, FindSlot(record.key));
    if (old && IsNamedByContent(record.key)) {
      Move(record.key, *old, stamp, batch);
      continue;
    }
    if (old) Remove(record.key, *old, batch);
    const Slot slot = {.id = stamp,
                       .stamp = stamp,
                       .weight = Weight(record),
                       .used_at_ms = NowInMs(),
                       .summary = summarize ? SummaryOf(record, records) : ""};
    batch.Put(Database::kData, Pack({slot.id}), record.value, FastHash(record.value, record.key));
    Place(record.key, slot, batch);
    totals_.bytes += slot.weight;
    if (uint64_t* count = CountOf(record.key)) ++*count;
  }
  return Commit(batch);
}

absl::Status LruTable::Restamp(const Uses& uses) {
  if (uses.empty()) return absl::OkStatus();
  Database::Batch batch(*database_);
  for (const auto& [key, stamp] : uses) {
    CUJIT_ASSIGN_OR_RETURN(const std::optional<Slot> slot, FindSlot(key));
    if (slot) Move(key, *slot, stamp, batch);
  }
  return Commit(batch);
}

absl::Status LruTable::AddSummaries(std::span<const std::string> keys) {
  Database::Batch batch(*database_);
  for (const std::string& key : keys) {
    CUJIT_ASSIGN_OR_RETURN(std::optional<Slot> slot, FindSlot(key));
    if (!slot || !slot->summary.empty()) continue;
    CUJIT_ASSIGN_OR_RETURN(slot->summary, Summarize(key));
    Place(key, *slot, batch);
  }
  return Commit(batch);
}

absl::StatusOr<uint64_t> LruTable::Erase(std::span<const std::string> keys, uint64_t last_stamp) {
  Database::Batch batch(*database_);
  absl::flat_hash_set<std::string_view> seen;
  uint64_t bytes = 0;
  for (const std::string& key : keys) {
    CUJIT_ASSIGN_OR_RETURN(const std::optional<Slot> slot, FindSlot(key));
    if (!slot || slot->stamp > last_stamp || !seen.insert(key).second) continue;
    Remove(key, *slot, batch);
    bytes += SizeOfValue(key, slot->weight);
  }
  CUJIT_RETURN_IF_ERROR(Commit(batch));
  return bytes;
}

absl::StatusOr<std::vector<std::string>> LruTable::Evict(uint64_t target_bytes) {
  Database::Batch batch(*database_);
  std::vector<std::string> evicted;
  absl::Status status;
  CUJIT_RETURN_IF_ERROR(database_->Scan(
      UseRow(oldest_stamp_), kEndOfUseRows, [&](std::string_view /*row*/, std::string_view key) {
        if (totals_.bytes <= target_bytes) return false;
        const absl::StatusOr<std::optional<Slot>> slot = FindSlot(key);
        status = slot.status();
        if (status.ok() && !*slot) status = absl::DataLossError("the index contradicts itself");
        if (!status.ok()) return false;
        Remove(key, **slot, batch);
        oldest_stamp_ = (*slot)->stamp;
        evicted.emplace_back(key);
        return true;
      }));
  CUJIT_RETURN_IF_ERROR(status);
  CUJIT_RETURN_IF_ERROR(Commit(batch));
  return evicted;
}

absl::Status LruTable::Collected(uint64_t bytes) {
  totals_.garbage_bytes -= std::min(bytes, totals_.garbage_bytes);
  Database::Batch batch(*database_);
  return Commit(batch);
}

void LruTable::Place(std::string_view key, const Slot& slot, Database::Batch& batch) {
  batch.Put(Database::kIndex, SlotRow(key),
            Pack({slot.id, slot.stamp, slot.weight, slot.used_at_ms}), slot.summary);
  batch.Put(Database::kIndex, UseRow(slot.stamp), key);
  totals_.clock = std::max(totals_.clock, slot.stamp);
  oldest_stamp_ = std::min(oldest_stamp_, slot.stamp);
}

void LruTable::Move(std::string_view key, Slot slot, uint64_t stamp, Database::Batch& batch) {
  if (stamp <= slot.stamp) return;
  batch.Delete(Database::kIndex, UseRow(slot.stamp));
  slot.stamp = stamp;
  slot.used_at_ms = NowInMs();
  Place(key, slot, batch);
}

void LruTable::Remove(std::string_view key, const Slot& slot, Database::Batch& batch) {
  batch.Delete(Database::kData, Pack({slot.id}));
  batch.Delete(Database::kIndex, SlotRow(key));
  batch.Delete(Database::kIndex, UseRow(slot.stamp));
  totals_.bytes -= slot.weight;
  totals_.garbage_bytes += slot.weight;
  if (uint64_t* count = CountOf(key)) --*count;
}

uint64_t* LruTable::CountOf(std::string_view key) {
  if (key.starts_with(kEntryTag)) return &totals_.entries;
  return key.starts_with(kArtifactTag) ? &totals_.artifacts : nullptr;
}

absl::Status LruTable::Commit(Database::Batch& batch) {
  const Totals& t = totals_;
  batch.Put(Database::kIndex, kTotalsRow,
            Pack({t.clock, t.bytes, t.garbage_bytes, t.entries, t.artifacts}));
  return batch.Commit();
}

}  // namespace cujit::cache
