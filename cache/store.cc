#include "cache/store.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>

#include "absl/log/log.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "cache/salvage.h"

namespace cujit::cache {
namespace {

namespace fs = std::filesystem;

// How often uses are written down and a failed store is tried again.
constexpr std::chrono::seconds kMaintenancePeriod{5};
// How long a write waits for space to come back before it is dropped.
constexpr std::chrono::seconds kLongestWaitForSpace{2};
// A small store is mended sooner than a compile would end. A large one misses meanwhile.
constexpr std::chrono::seconds kLongestWaitForMending{2};
// A daemon whose files have been removed notices that within a second, and drains for another.
constexpr absl::Duration kLongestWaitForPredecessor = absl::Seconds(3);
// Divisors of the limit. The disk also holds what a compaction is rewriting, and the sum must stay
// under twice the limit.
constexpr uint64_t kGarbageToCollect = 8;
constexpr uint64_t kMostGarbage = 4;
constexpr size_t kSummariesAtATime = 1000;
// Holds each table that has been set aside.
constexpr std::string_view kDamagedFolder = "/damaged";
constexpr std::string_view kFormatPrefix = "cujit store ";

// The version is in a file of its own because merely opening RocksDB rewrites its files.
absl::Status ClaimFormat(const std::string& folder) {
  const std::string path = folder + "/FORMAT";
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok() && !absl::IsNotFound(text.status())) return text.status();
  int format = 0;
  if (text.ok() && absl::SimpleAtoi(absl::StripPrefix(*text, kFormatPrefix), &format)) {
    if (format == Store::kFormat) return absl::OkStatus();
    if (format > Store::kFormat) {
      return absl::FailedPreconditionError(
          absl::StrCat(folder, " has format ", format, " and this cujit reads format ",
                       Store::kFormat, ". Upgrade cujit, or use another CUJIT_DIR."));
    }
  }
  // New, damaged, or of an older format, whose records are upgraded as they are found. Every record
  // is checked when read, whatever wrote it.
  return ReplaceFile(path, absl::StrCat(kFormatPrefix, Store::kFormat, "\n"));
}

uint64_t DiskBytes(const fs::path& folder) {
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    total += FileStamp::Of(file->path()).size;
  }
  return total;
}

// A store that has filled its own disk cannot be opened again, not even to evict.
Store::Options FittedToTheDisk(Store::Options options) {
  std::error_code ignored;
  fs::create_directories(options.path, ignored);
  struct statvfs disk{};
  if (statvfs(options.path.c_str(), &disk) != 0 || disk.f_blocks == 0) return options;
  if (const uint64_t half = disk.f_blocks * disk.f_frsize / 2; half < options.max_bytes) {
    LOG(INFO) << "The store is held to " << half << " bytes, half of its file system";
    options.max_bytes = half;
  }
  return options;
}

}  // namespace

Store::Store(Options options) : options_(FittedToTheDisk(std::move(options))) {
  const MutexLock lock(mutex_);
  for (const absl::Time end = absl::Now() + kLongestWaitForPredecessor;
       absl::IsAborted(HeldFolder::Hold(options_.path).status()) && absl::Now() < end;)
    absl::SleepFor(absl::Milliseconds(20));
  Reopen(Old::kUse);
  maintainer_ = std::thread(&Store::Maintain, this);
}

Store::~Store() {
  {
    const MutexLock lock(mutex_);
    closing_ = true;
    if (problem_.ok()) Fail(WriteUses());
    if (collecting_) table_->database().StopCompacting();
  }
  changed_.notify_all();
  maintainer_.join();
}

absl::Status Store::OpenTable(Old old) {
  const WriterLock lock(table_mutex_);
  table_ = nullptr;
  open_table_.reset();
  ++openings_;
  folder_ = {};
  CUJIT_ASSIGN_OR_RETURN(folder_, HeldFolder::Hold(options_.path));
  CUJIT_RETURN_IF_ERROR(ClaimFormat(folder_.alias()));
  const std::string database = folder_.alias() + "/db";
  const std::string damaged = absl::StrCat(folder_.alias(), kDamagedFolder);
  std::error_code error;
  if (old != Old::kUse) options_.on_reset();
  if (old == Old::kRemove) {
    fs::remove_all(damaged, error);
  } else if (old == Old::kSetAside) {
    fs::create_directory(damaged, error);
    fs::rename(database, absl::StrCat(damaged, "/", absl::GetCurrentTimeNanos()), error);
  }
  if (old != Old::kUse) fs::remove_all(database, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot remove " + database);
  mending_since_ = std::chrono::steady_clock::now();
  mending_ = fs::exists(damaged, error);
  CUJIT_ASSIGN_OR_RETURN(open_table_,
                         LruTable::Open(database, options_.max_bytes, options_.summarize));
  table_ = open_table_.get();
  const MutexLock uses_lock(uses_mutex_);
  uses_.clear();
  ++period_;
  clock_ = std::max(clock_, table_->totals().clock);
  return absl::OkStatus();
}

void Store::Reopen(Old old) {
  absl::Status status = OpenTable(old);
  if (status.ok()) status = MakeRoom(0);  // The limit may be lower than last time.
  if (absl::IsDataLoss(status) && old == Old::kUse) {
    ++damaged_reads_;
    LOG(WARNING) << "The store is damaged and will be mended: "
                 << folder_.Readable(status).message();
    status = OpenTable(Old::kSetAside);
  }
  status = folder_.Readable(status);
  if (!status.ok() && status.code() != problem_.code()) {
    LOG(WARNING) << "Compiling without a store: " << status.message();
  }
  problem_ = status;
  changed_.notify_all();
}

void Store::Fail(const absl::Status& status) {
  if (status.ok() || absl::IsDataLoss(problem_)) return;
  const bool was_ok = std::exchange(problem_, folder_.Readable(status)).ok();
  if (was_ok) LOG(WARNING) << "The store failed and will be reopened: " << problem_.message();
  // At once, so that the compile which follows this miss is kept.
  if (absl::IsDataLoss(status) && !collecting_) Reopen(Old::kSetAside);
}

std::optional<std::string> Store::Read(std::string_view key) {
  ReaderLock table_lock(table_mutex_);
  if (open_table_ == nullptr) return std::nullopt;
  absl::StatusOr<std::optional<std::string>> value = open_table_->Read(key);
  if (value.ok()) return *std::move(value);
  const uint64_t opening = openings_;
  table_lock.Unlock();
  NoteFailedRead(value.status(), opening);
  return std::nullopt;
}

void Store::NoteFailedRead(const absl::Status& status, uint64_t opening) {
  const MutexLock lock(mutex_);
  ++damaged_reads_;
  if (opening == openings_) Fail(status);
}

std::optional<std::string> Store::Get(std::string_view key) {
  const bool was_mending = mending_;
  std::optional<std::string> value = Read(key);
  if (value || (!was_mending && !mending_)) return value;
  {
    const MutexLock lock(mutex_);
    changed_.wait_until(
        mutex_, mending_since_.load() + kLongestWaitForMending,
        [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !mending_ || !problem_.ok(); });
  }
  return Read(key);
}

void Store::WhenMended(absl::FunctionRef<void()> read) {
  uint64_t opening = 0;
  do {
    MutexLock lock(mutex_);
    while (mending_ && problem_.ok()) changed_.wait(mutex_);
    opening = openings_;
    lock.Unlock();
    read();
  } while (opening != openings_);
}

absl::Status Store::WithTable(absl::FunctionRef<absl::Status(LruTable&)> use) {
  const MutexLock lock(mutex_);
  while (true) {
    while (mending_ && problem_.ok()) changed_.wait(mutex_);
    if (!problem_.ok())
      return absl::InternalError(absl::StrCat("the store is not in use: ", problem_.message()));
    const absl::Status status = use(*table_);
    if (WorkIsDue()) changed_.notify_all();
    if (status.ok()) return absl::OkStatus();
    Fail(status);
  }
}

absl::StatusOr<std::vector<std::string>> Store::Keys(std::string_view first, size_t most) {
  absl::StatusOr<std::vector<std::string>> keys;
  CUJIT_RETURN_IF_ERROR(
      WithTable([&](LruTable& table) { return (keys = table.Keys(first, most)).status(); }));
  return keys;
}

absl::StatusOr<uint64_t> Store::Erase(std::span<const std::string> keys, uint64_t last_stamp) {
  absl::StatusOr<uint64_t> bytes;
  CUJIT_RETURN_IF_ERROR(
      WithTable([&](LruTable& table) { return (bytes = table.Erase(keys, last_stamp)).status(); }));
  return bytes;
}

absl::Status Store::Survey(char tag, absl::FunctionRef<void(const LruTable::Listed&)> visit) {
  CUJIT_RETURN_IF_ERROR(WithTable([this](LruTable& table) { return table.Restamp(TakeUses()); }));
  ReaderLock table_lock(table_mutex_);
  const LruTable* table = open_table_.get();
  if (table == nullptr) return absl::InternalError("the store is not in use");
  std::vector<std::string> of_older_format;
  absl::Status status;
  status.Update(table->Survey(tag, [&](LruTable::Listed record) {
    if (!record.summary.empty()) return visit(record);
    const absl::StatusOr<std::string> summary = table->Summarize(record.key);
    if (!summary.ok()) return status.Update(summary.status());
    of_older_format.emplace_back(record.key);
    record.summary = *summary;
    visit(record);
  }));
  const uint64_t opening = openings_;
  table_lock.Unlock();
  if (!status.ok()) {
    NoteFailedRead(status, opening);
    return absl::InternalError("the store has met damage, and is being mended. Try again.");
  }
  // A few at a time, so that other writes get their turns.
  for (std::span<const std::string> rest = of_older_format; !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), kSummariesAtATime));
    CUJIT_RETURN_IF_ERROR(WithTable([&](LruTable& open) { return open.AddSummaries(some); }));
    rest = rest.subspan(some.size());
  }
  return absl::OkStatus();
}

absl::Status Store::Write(std::span<const Record> records, uint64_t weight) {
  CUJIT_RETURN_IF_ERROR(MakeRoom(weight));
  MutexLock uses_lock(uses_mutex_);
  const uint64_t first_stamp = clock_ + 1;
  clock_ += records.size();
  ++period_;
  uses_lock.Unlock();
  // While it is mended, an entry may come before the outputs whose sizes its summary needs.
  return table_->Write(records, first_stamp, /*summarize=*/!mending_);
}

bool Store::Put(std::span<const Record> records) {
  uint64_t weight = 0;
  for (const Record& record : records) weight += LruTable::Weight(record);
  if (weight > options_.max_bytes) return false;

  const MutexLock lock(mutex_);
  const bool has_space = changed_.wait_for(
      mutex_, kLongestWaitForSpace, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
        return !problem_.ok() ||
               table_->totals().garbage_bytes <= options_.max_bytes / kMostGarbage;
      });
  bool kept = false;
  // If the first attempt meets damage, the second has a new table.
  for (int attempt = 0; attempt < 2 && !kept && has_space && problem_.ok(); ++attempt) {
    const absl::Status status = Write(records, weight);
    kept = status.ok();
    Fail(status);
    if (WorkIsDue()) changed_.notify_all();
  }
  if (!kept) ++failed_writes_;
  return kept;
}

absl::Status Store::MakeRoom(uint64_t incoming_bytes) {
  const uint64_t room = options_.max_bytes - incoming_bytes;
  if (table_->totals().bytes <= room) return absl::OkStatus();
  CUJIT_RETURN_IF_ERROR(WriteUses());
  // A tenth at a time, so that a full store does not evict on every write.
  CUJIT_ASSIGN_OR_RETURN(const std::vector<std::string> evicted,
                         table_->Evict(std::min(room, options_.max_bytes / 10 * 9)));
  evictions_ += evicted.size();
  for (const std::string& key : evicted) options_.on_evict(key);
  return absl::OkStatus();
}

void Store::Touch(std::string_view key) {
  const MutexLock lock(uses_mutex_);
  uses_[key] = ++clock_;
}

uint64_t Store::SizeOf(std::string_view key) {
  const ReaderLock lock(table_mutex_);
  return open_table_ == nullptr ? 0 : open_table_->SizeOf(key);
}

uint64_t Store::LastStamp() {
  const MutexLock lock(uses_mutex_);
  return clock_;
}

LruTable::Uses Store::TakeUses() {
  const MutexLock lock(uses_mutex_);
  ++period_;
  return std::exchange(uses_, {});
}

absl::Status Store::WriteUses() { return table_->Restamp(TakeUses()); }

absl::Status Store::Clear() {
  const MutexLock lock(mutex_);
  if (collecting_) table_->database().StopCompacting();
  while (collecting_) changed_.wait(mutex_);
  Reopen(Old::kRemove);
  return problem_;
}

Store::Stats Store::GetStats() {
  const uint64_t disk_bytes = DiskBytes(options_.path + "/db");
  const MutexLock lock(mutex_);
  const LruTable::Totals totals = table_ ? table_->totals() : LruTable::Totals();
  return {.entries = totals.entries,
          .artifacts = totals.artifacts,
          .bytes = totals.bytes,
          .max_bytes = options_.max_bytes,
          .disk_bytes = disk_bytes,
          .evictions = evictions_,
          .damaged_reads = damaged_reads_,
          .failed_writes = failed_writes_,
          .problem = std::string(problem_.message())};
}

void Store::Settle() {
  const MutexLock lock(mutex_);
  while (collecting_ || WorkIsDue()) changed_.wait(mutex_);
}

bool Store::WorkIsDue() const {
  return problem_.ok() &&
         (mending_ || table_->totals().garbage_bytes > options_.max_bytes / kGarbageToCollect);
}

// It stops if the table is replaced while the lock is released, and is then taken up again.
void Store::Mend() {
  const uint64_t opening = openings_;
  const std::string path = absl::StrCat(folder_.alias(), kDamagedFolder);
  const absl::StatusOr<HeldFolder> damaged = HeldFolder::Hold(path);
  uint64_t kept = 0;
  const auto keep = [&](const Record& record) {
    const MutexLock lock(mutex_);
    if (closing_ || opening != openings_ || !problem_.ok()) return false;
    const absl::StatusOr<bool> has = table_->Has(record.key);
    const uint64_t weight = LruTable::Weight(record);
    const bool wanted = has.ok() && !*has && weight <= options_.max_bytes;
    Fail(wanted ? Write({&record, 1}, weight) : has.status());
    kept += wanted;
    return true;
  };
  std::error_code error;
  if (damaged.ok()) {
    std::set<fs::path, std::greater<>> newest_first;
    for (fs::directory_iterator table(damaged->alias(), error), end; table != end;
         table.increment(error))
      newest_first.insert(table->path());
    mutex_.unlock();
    for (const fs::path& table : newest_first) {
      if (!Salvage(table, keep)) break;
    }
    mutex_.lock();
  }
  // After a write has failed it is taken up again, unless that was for want of the space it takes.
  if (closing_ || opening != openings_ || (!problem_.ok() && !absl::IsResourceExhausted(problem_)))
    return;
  fs::remove_all(path, error);
  LOG(INFO) << "The store is mended, and has kept " << kept << " records";
  mending_ = false;
  changed_.notify_all();
}

// `collecting_` keeps the table from being replaced while the lock is released.
void Store::Collect() {
  const uint64_t garbage_bytes = table_->totals().garbage_bytes;
  collecting_ = true;
  Database& database = table_->database();
  mutex_.unlock();
  absl::Status status = database.Compact();
  mutex_.lock();
  collecting_ = false;
  if (absl::IsCancelled(status)) {
    problem_ = absl::UnavailableError("the store is being closed");
  } else if (problem_.ok()) {
    Fail(status.ok() ? table_->Collected(garbage_bytes) : status);
  }
  changed_.notify_all();
}

void Store::Maintain() {
  const MutexLock lock(mutex_);
  while (true) {
    changed_.wait_for(mutex_, kMaintenancePeriod, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return closing_ || WorkIsDue();
    });
    if (closing_) return;
    if (!problem_.ok()) Reopen(absl::IsDataLoss(problem_) ? Old::kSetAside : Old::kUse);
    if (problem_.ok()) Fail(WriteUses());
    if (WorkIsDue()) mending_ ? Mend() : Collect();
  }
}

}  // namespace cujit::cache
