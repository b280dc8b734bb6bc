// The fuzz targets for what the cache reads from disk. RocksDB's checksums would stop nearly every
// damaged file, so each input is written through RocksDB and read back by the code under test.

#include <filesystem>

#include "absl/log/check.h"
#include "cache/disk_tier.h"
#include "cache/lru_table.h"
#include "tests/fuzz/fuzz_target.h"

namespace cujit::fuzz {
namespace {

using cache::Database;
using cache::Digest;

constexpr uint64_t kBudget = 1 << 20;
constexpr int kUsesPerTable = 200;

// A table of three records, in which an input replaces or adds one row. An input is a byte for the
// family, a byte for the length of the row's key, the key and the value.
class Rows {
 public:
  explicit Rows(std::string path) : path_(std::move(path)) {
    CHECK_OK(Open());
    CHECK_OK(table_->Write(records_, /*first_stamp=*/1));
    CHECK_OK(table_->database().Scan("", "\xff", [&](std::string_view key, std::string_view value) {
      Keep(Database::kIndex, key, value);
      return true;
    }));
    for (char id = 1; id <= 3; ++id) {
      const std::string key = std::string(7, '\0') + id;
      Keep(Database::kData, key, table_->database().Get(Database::kData, key)->value());
    }
  }

  const std::vector<std::string>& samples() const { return samples_; }

  bool Parse(std::string_view input) {
    if (input.size() < 2) return false;
    const absl::Status status = Use(input);
    CHECK(status.ok() || absl::IsDataLoss(status)) << status;
    return status.ok();
  }

 private:
  void Keep(Database::Family family, std::string_view key, std::string_view value) {
    samples_.push_back(
        std::string{static_cast<char>(family), static_cast<char>(key.size())}.append(key).append(
            value));
  }

  static void Put(std::string_view row, Database::Batch& batch) {
    const std::string_view key = row.substr(2, static_cast<uint8_t>(row[1]));
    batch.Put(row[0] % 2 == 0 ? Database::kIndex : Database::kData, key,
              row.substr(2 + key.size()));
  }

  absl::Status Open() {
    table_.reset();
    CUJIT_ASSIGN_OR_RETURN(table_, cache::LruTable::Open(path_, kBudget));
    return absl::OkStatus();
  }

  // Opening takes far longer than the rest, so the table is kept while it can be.
  absl::Status Restore(std::string_view input) {
    if (table_ == nullptr || ++uses_ % kUsesPerTable == 0) {
      table_.reset();
      std::filesystem::remove_all(path_);
      CHECK_OK(Open());
    }
    Database::Batch batch(table_->database());
    CHECK_OK(table_->database().Scan("", "\xff\xff", [&](std::string_view key, std::string_view) {
      batch.Delete(Database::kIndex, key);
      return true;
    }));
    for (const std::string& row : samples_) Put(row, batch);
    Put(input, batch);
    CHECK_OK(batch.Commit());
    // The totals are read only then.
    return input.substr(1, 2) == "\1t" ? Open() : absl::OkStatus();
  }

  absl::Status Use(std::string_view input) {
    CUJIT_RETURN_IF_ERROR(Restore(input));
    for (const cache::Record& record : records_) {
      CUJIT_ASSIGN_OR_RETURN(const std::optional<std::string> value, table_->Read(record.key));
      CHECK(value == record.value) << "a damaged row went unnoticed";
    }
    const uint64_t clock = std::max<uint64_t>(table_->totals().clock, records_.size());
    CUJIT_RETURN_IF_ERROR(table_->Restamp({{records_[0].key, clock + 1}}));
    CUJIT_RETURN_IF_ERROR(table_->Write(records_, clock + 2));
    return table_->Evict(/*target_bytes=*/0).status();
  }

  const std::string path_;
  const std::vector<cache::Record> records_ = {
      {"entry", "an entry"}, {"artifact", "an artifact"}, {"manifest", "a manifest"}};
  std::vector<std::string> samples_;
  std::unique_ptr<cache::LruTable> table_;
  int uses_ = 0;
};

// Reads an input as an entry of either format, and as that entry's manifest.
class Records {
 public:
  explicit Records(const std::string& path) : disk_({path, 16 * kBudget}) {
    cache::PathListing listing;
    cache::ManifestRecord manifest;
    *manifest.add_toolkit() = listing.Record("/cujit/toolkit/a.h", state_);
    *manifest.add_client() = listing.Record("b.h", state_);
    *manifest.add_client() = listing.Record("absent.h", {});
    entry_.set_material_digest(key_.digest().bytes());
    cache::CandidateList format1 = entry_;
    format1.add_candidates()->set_artifact(Digest::Of(kCode).bytes());
    format1.mutable_candidates(0)->add_lowered_names("_Z1f");
    v1::Outcome outcome;
    outcome.set_log("log");
    outcome.add_outputs()->set_name("code");
    outcome.mutable_outputs(0)->set_data(kCode);
    *entry_.add_candidates() =
        cache::ToCandidate(*cache::Entry::Of(cache::Manifest::Of({}), outcome));
    samples = {entry_.SerializeAsString(), format1.SerializeAsString(),
               manifest.SerializeAsString()};
  }

  bool Parse(std::string_view input) {
    Put(cache::kArtifactTag, Digest::Of(kCode).bytes(), kCode);
    const bool accepted = FindsWith(input);
    cache::CandidateList entry = entry_;
    entry.mutable_candidates(0)->set_manifest(Digest::Of(input).bytes());
    Put(cache::kManifestTag, Digest::Of(input).bytes(), input);
    return FindsWith(entry.SerializeAsString()) || accepted;
  }

  std::vector<std::string> samples;

 private:
  void Put(char tag, std::string_view name, std::string_view value) {
    disk_.store().Settle();
    CHECK(disk_.store().Put({{cache::Record{std::string(1, tag).append(name), value}}}));
  }

  bool FindsWith(std::string_view entry) {
    Put(cache::kEntryTag, key_.hash(), entry);
    disk_.Origins(key_);
    const auto found = disk_.Find(key_, [&](const cache::Manifest& manifest) {
      cache::PathListing listing;
      for (const cache::PathRecord& row : manifest.client_rows()) listing.Matches(row, state_);
      return true;
    });
    CHECK_OK(found);
    if (*found == nullptr) return false;
    for (const v1::Output& output : (*found)->outcome.outputs())
      CHECK(Digest::Of(output.data()).bytes() == output.digest());
    return true;
  }

  static constexpr std::string_view kCode = "cubin";

  cache::DiskTier disk_;
  const cache::Key key_{"material", cache::FastHash("material")};
  const cache::PathState state_ = {cache::PATH_TYPE_REGULAR, Digest::Of("text"), 1, 2};
  cache::CandidateList entry_;
};

}  // namespace

FuzzTarget RowsTarget(const testing::Scratch& folder) {
  const auto rows = std::make_shared<Rows>(folder / "db");
  return {rows->samples(), [rows](std::string_view input) { return rows->Parse(input); }};
}

FuzzTarget RecordsTarget(const testing::Scratch& folder) {
  const auto records = std::make_shared<Records>(folder / "store");
  return {records->samples, [records](std::string_view input) { return records->Parse(input); }};
}

}  // namespace cujit::fuzz
