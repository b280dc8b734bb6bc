#include "cache/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <vector>

namespace cujit::cache {
namespace {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;

absl::Status Convert(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(status.ToString());
  // RocksDB reports a missing file or column family in these ways.
  const bool damaged = status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound() ||
                       status.IsInvalidArgument();
  return damaged ? absl::DataLossError(status.ToString())
                 : absl::UnavailableError(status.ToString());
}

// Errors reach the caller as statuses; RocksDB's own log would only take space from the budget.
class NoLog : public rocksdb::Logger {
 public:
  NoLog() : Logger(rocksdb::FATAL_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

bool HoldsRows(const std::string& path) {
  std::error_code error;
  for (std::filesystem::directory_iterator file(path, error), end; file != end;
       file.increment(error)) {
    if (file->path().extension() == ".sst" || file->path().extension() == ".log") return true;
  }
  return false;
}

// A full store of the default size has thousands of files, and opening one costs more than a hit.
int MostOpenFiles() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return static_cast<int>(std::clamp<rlim_t>(descriptors.rlim_cur / 4, 64, 8192));
}

}  // namespace

struct Database::State {
  std::unique_ptr<rocksdb::DB> db;
  std::vector<rocksdb::ColumnFamilyHandle*> families;
};

Database::Database(std::unique_ptr<State> state) : state_(std::move(state)) {}

Database::~Database() {
  for (rocksdb::ColumnFamilyHandle* family : state_->families) {
    state_->db->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path,
                                                         uint64_t budget_bytes, Recovery recovery) {
  const uint64_t buffer_bytes = std::clamp(budget_bytes / 16, 64 * kKiB, 4 * kMiB);
  const uint64_t file_bytes = std::clamp(budget_bytes / 16, 64 * kKiB, 64 * kMiB);

  rocksdb::DBOptions options;
  // With its list of files lost, RocksDB would start a new one and delete every table.
  options.create_if_missing = options.create_missing_column_families = !HoldsRows(path);
  options.wal_recovery_mode = recovery == kRefuseDamage
                                  ? rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords
                                  : rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords;
  options.info_log = std::make_shared<NoLog>();
  options.allow_fallocate = false;
  options.max_open_files = MostOpenFiles();
  options.max_file_opening_threads = 1;
  // Reaching it flushes the index, and every fourth flush of that rewrites much of it.
  options.max_total_wal_size = std::clamp(budget_bytes / 64, 2 * buffer_bytes, 64 * kMiB);
  options.max_manifest_file_size = buffer_bytes;
  options.skip_stats_update_on_db_open = true;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;

  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(buffer_bytes);
  table.data_block_index_type = rocksdb::BlockBasedTableOptions::kDataBlockBinaryAndHash;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  rocksdb::ColumnFamilyOptions family;
  family.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  family.compression = rocksdb::kLZ4Compression;
  // Turns off a short cut out of level 0 that makes one file span the whole of the last level.
  family.compression_per_level = {family.compression};
  family.write_buffer_size = buffer_bytes;
  family.max_write_buffer_number = 3;
  family.target_file_size_base = file_bytes;
  family.max_bytes_for_level_base = 2 * file_bytes;
  // A compaction holds its inputs and its outputs on disk at once.
  family.max_compaction_bytes = 3 * file_bytes;
  family.memtable_whole_key_filtering = true;
  family.memtable_prefix_bloom_size_ratio = 0.02;
  // Its rows are mostly hashes.
  rocksdb::ColumnFamilyOptions index = family;
  index.compression = rocksdb::kNoCompression;
  index.compression_per_level = {index.compression};

  auto state = std::make_unique<State>();
  CUJIT_RETURN_IF_ERROR(Convert(rocksdb::DB::Open(
      options, path, {{rocksdb::kDefaultColumnFamilyName, index}, {"data", family}},
      &state->families, &state->db)));
  return std::unique_ptr<Database>(new Database(std::move(state)));
}

absl::StatusOr<std::optional<std::string>> Database::Get(Family family, std::string_view key) {
  rocksdb::ReadOptions options;
  options.fill_cache = family == kIndex;  // The memory tier keeps the data that is hot.
  std::string value;
  const rocksdb::Status status = state_->db->Get(options, state_->families[family], key, &value);
  if (status.IsNotFound()) return std::nullopt;
  CUJIT_RETURN_IF_ERROR(Convert(status));
  return value;
}

absl::Status Database::Scan(std::string_view begin, std::string_view end,
                            absl::FunctionRef<bool(std::string_view, std::string_view)> visit) {
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound;
  options.fill_cache = false;  // A long scan would push out what look-ups need.
  const std::unique_ptr<rocksdb::Iterator> row(
      state_->db->NewIterator(options, state_->families[kIndex]));
  row->Seek(begin);
  while (row->Valid() && visit(row->key().ToStringView(), row->value().ToStringView())) row->Next();
  return Convert(row->status());
}

// One file's range at a time. Given the whole, RocksDB takes the marks of old rows together with
// the newest rows and rewrites all that lies between, which then is on disk twice.
absl::Status Database::Compact() {
  for (rocksdb::ColumnFamilyHandle* family : state_->families) {
    rocksdb::ColumnFamilyMetaData tree;
    state_->db->GetColumnFamilyMetaData(family, &tree);
    std::vector<rocksdb::Slice> bounds;
    for (const rocksdb::SstFileMetaData& file : tree.levels.back().files)
      bounds.emplace_back(file.largestkey);
    for (size_t i = 0; i <= bounds.size(); ++i) {
      const rocksdb::Status status = state_->db->CompactRange(
          {}, family, i == 0 ? nullptr : &bounds[i - 1], i == bounds.size() ? nullptr : &bounds[i]);
      if (status.IsManualCompactionPaused()) return absl::CancelledError();
      CUJIT_RETURN_IF_ERROR(Convert(status));
    }
  }
  return absl::OkStatus();
}

void Database::StopCompacting() { state_->db->DisableManualCompaction(); }

Database::Batch::Batch(Database& database)
    : database_(database), batch_(std::make_unique<rocksdb::WriteBatch>()) {}

Database::Batch::~Batch() = default;

// A WriteBatch with no size limit refuses only values of 4 GiB, which no message can carry.
void Database::Batch::Put(Family family, std::string_view key, std::string_view head,
                          std::string_view tail) {
  const rocksdb::Slice key_part(key);
  const rocksdb::Slice value_parts[] = {head, tail};
  batch_->Put(database_.state_->families[family], {&key_part, 1}, {value_parts, 2})
      .PermitUncheckedError();
}

void Database::Batch::Delete(Family family, std::string_view key) {
  batch_->Delete(database_.state_->families[family], key).PermitUncheckedError();
}

absl::Status Database::Batch::Commit() {
  return Convert(database_.state_->db->Write({}, batch_.get()));
}

}  // namespace cujit::cache
