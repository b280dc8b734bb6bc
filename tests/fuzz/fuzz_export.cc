// The fuzz target for the files that `cujit export` writes.

#include <zstd.h>

#include <map>
#include <set>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "cache/export/seed.h"
#include "tests/fuzz/fuzz_target.h"

namespace cujit::fuzz {
namespace {

namespace format = cache::export_format;
using cache::Digest;

constexpr uint64_t kFirstBlock = cache::ExportReader::kFirstBlock;

cache::Key TheKey() { return {"material", cache::FastHash("material")}; }

// A file with correct checksums, whatever the bodies of its two blocks are.
std::string FileOf(std::string_view records, std::string_view index) {
  std::string file(format::kFirstLine);
  const auto add = [&](format::BlockType type, std::string_view body) {
    const format::BlockHead head = {type, static_cast<uint32_t>(body.size()),
                                    format::ChecksumOf(type, file.size(), body)};
    absl::StrAppend(&file, BytesOf(head), body);
  };
  add(format::kRecords, records);
  const format::Summary summary = {.last_index_offset = file.size()};
  add(format::kIndex, index);
  add(format::kEnd, BytesOf(summary));
  return file;
}

std::string Compressed(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

bool Serves(const std::string& path) {
  const absl::StatusOr<std::unique_ptr<cache::Seed>> seed = cache::Seed::Open(path);
  CHECK(seed.ok() || absl::IsDataLoss(seed.status())) << seed.status();
  if (!seed.ok()) return false;
  const cache::EntryPtr entry =
      (*seed)->Find(TheKey(), [](const cache::Manifest& /*manifest*/) { return true; }).value();
  if (entry == nullptr) return false;
  for (const v1::Output& output : entry->outcome.outputs())
    CHECK(Digest::Of(output.data()).bytes() == output.digest());
  return true;
}

}  // namespace

FuzzTarget ExportTarget(const testing::Scratch& folder) {
  v1::Outcome outcome;
  outcome.add_outputs()->set_data("cubin");
  cache::CandidateList list = cache::ListFor(TheKey());
  *list.add_candidates() = cache::ToCandidate(*cache::Entry::Of(cache::Manifest::Of({}), outcome));
  v1::CacheRecords records;
  std::set<format::IndexRow> rows;
  for (const auto& [key, value] : std::map<std::string, std::string>{
           {cache::RecordKey(cache::kArtifactTag, Digest::Of("cubin").bytes()), "cubin"},
           {cache::RecordKey(cache::kEntryTag, TheKey().hash()), list.SerializeAsString()}}) {
    v1::CacheRecord& record = *records.add_records();
    record.set_key(key);
    record.set_value(value);
    rows.insert({format::HashOfKey(key), kFirstBlock});
  }
  std::string index = BytesOf(uint64_t{0});
  for (const format::IndexRow& row : rows) index += BytesOf(row);
  const std::string plain = records.SerializeAsString();
  const std::string packed = Compressed(plain);
  // A checksum would stop nearly every input, so each is also read as a part with a correct one.
  return {{FileOf(packed, index), plain, index}, [&folder, packed, index](std::string_view input) {
            bool accepted = false;
            for (const std::string& file :
                 {std::string(input), FileOf(Compressed(input), index), FileOf(packed, input)})
              accepted |= Serves(folder.Write("export", file));
            return accepted;
          }};
}

}  // namespace cujit::fuzz
