// An export file, written and then read as a seed.

#include <fcntl.h>
#include <gtest/gtest.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cache/export/seed.h"
#include "cache/export/writer.h"
#include "cache/tier_contract.h"

namespace cujit::cache {
namespace {

class ExportFile : public ::testing::Test {
 protected:
  void AddRecord(std::string key, std::string_view value) {
    v1::CacheRecord record;
    record.set_key(std::move(key));
    record.set_value(value);
    ASSERT_TRUE(writer_.Add(std::move(record)).ok());
  }

  void Add(const Key& key, const std::string& code, const std::string& header = "") {
    const EntryPtr entry = EntryOf(code, header);
    AddRecord(RecordKey(kArtifactTag, Digest::Of(code).bytes()), code);
    AddRecord(RecordKey(kManifestTag, entry->manifest->digest()),
              entry->manifest->record().SerializeAsString());
    CandidateList list = ListFor(key);
    *list.add_candidates() = ToCandidate(*entry);
    AddRecord(RecordKey(kEntryTag, key.material_hash()), list.SerializeAsString());
  }

  std::unique_ptr<Seed> Finish() {
    EXPECT_TRUE(writer_.Finish().ok());
    return Seed::Open(path_).value();
  }

  const testing::Scratch folder_;
  const std::string path_ = folder_.Write("export", "");
  const UniqueFd file_{open(path_.c_str(), O_WRONLY | O_CLOEXEC)};
  ExportWriter writer_{file_.get(), path_};
};

// As an import does before it adds anything.
absl::Status CheckWhole(const std::string& path) {
  CUJIT_ASSIGN_OR_RETURN(const ExportReader file, ExportReader::Open(path));
  for (uint64_t offset = ExportReader::kFirstBlock; offset < file.file_bytes();) {
    CUJIT_ASSIGN_OR_RETURN(const ExportReader::Block block, file.ReadBlock(offset));
    offset = block.next;
  }
  return absl::OkStatus();
}

TEST_F(ExportFile, AnEmptyOneIsASeed) { EXPECT_EQ(Find(*Finish(), Named("k")), kNothingFound); }

TEST_F(ExportFile, EveryEntryIsFoundAcrossBlocksAndIndexes) {
  constexpr int kCount = 20'000;
  Add(Named("k"), "old", "a.h");
  Add(Named("k"), "other", "b.h");
  for (int i = 0; i < kCount; ++i) Add(Named(absl::StrCat(i)), absl::StrCat("code ", i));
  const std::string large = testing::Noise(1 << 20, 1);
  Add(Named("large"), large);
  Add(Named("k"), "new", "a.h");
  const std::unique_ptr<Seed> seed = Finish();
  ASSERT_GT(seed->file().ReadIndex()->size(), 1U);
  for (int i = 0; i < kCount; i += 97)
    EXPECT_EQ(Find(*seed, Named(absl::StrCat(i))), absl::StrCat("code ", i));
  EXPECT_EQ(Find(*seed, Named("k"), "a.h"), "new");
  EXPECT_EQ(Find(*seed, Named("k"), "b.h"), "other");
  EXPECT_EQ(Find(*seed, Named("k"), "c.h"), kNothingFound);
  EXPECT_EQ(Find(*seed, Key("forged", Named("k").hash())), kNothingFound);
  EXPECT_TRUE(seed->FindOutput(Digest::Of(large)) == large);
  EXPECT_EQ(seed->GetStats().entries(), kCount + 4U);
}

TEST_F(ExportFile, TheExportersEntriesServeEveryUserAndOthersOnlyTheirNamesake) {
  Add(Named("a").For(export_format::kExporter), "the exporter's");
  Add(Named("b").For("uid:7"), "seven's");
  const std::unique_ptr<Seed> seed = Finish();
  EXPECT_EQ(Find(*seed, Named("a").For("uid:1")), "the exporter's");
  EXPECT_EQ(Find(*seed, Named("b").For("uid:7")), "seven's");
  for (const Key& key : {Named("a"), Named("b"), Named("b").For("uid:1")})
    EXPECT_EQ(Find(*seed, key), kNothingFound);
}

TEST_F(ExportFile, EveryCutAndEveryAlteredByteIsRefusedByNameAndNeverServed) {
  Add(Named("k"), "cubin", "a.h");
  Finish();
  const std::string whole = testing::Slurp(path_);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string altered = whole;
    altered[at] = static_cast<char>(altered[at] ^ (1 << (at % 8)));
    for (const std::string& bytes : {whole.substr(0, at), altered, whole + whole.substr(at)}) {
      const std::string path = folder_.Write("copy", bytes);
      const absl::Status status = CheckWhole(path);
      EXPECT_TRUE(absl::IsDataLoss(status) && absl::StrContains(status.message(), path)) << at;
      if (const auto seed = Seed::Open(path); seed.ok()) {
        EXPECT_EQ(Find(**seed, Named("k")), kNothingFound) << at;
        EXPECT_GT((*seed)->GetStats().damaged_reads(), 0U);
      }
    }
  }
}

TEST_F(ExportFile, AnEndThatIsTooShortIsRefusedThoughItsChecksumIsRight) {
  namespace format = export_format;
  const format::BlockHead head = {format::kEnd, 0,
                                  format::ChecksumOf(format::kEnd, format::kFirstLine.size(), "")};
  std::string bytes(format::kFirstLine);
  bytes.append(reinterpret_cast<const char*>(&head), sizeof head);
  EXPECT_TRUE(absl::IsDataLoss(ExportReader::Open(folder_.Write("short", bytes)).status()));
}

TEST_F(ExportFile, DamageInASeedCostsOnlyItsBlock) {
  const std::string codes[] = {testing::Noise(300'000, 1), testing::Noise(300'000, 2)};
  Add(Named("hit"), codes[0]);
  Add(Named("spared"), codes[1]);
  Finish();
  std::string bytes = testing::Slurp(path_);
  bytes[1000] ^= 1;
  const std::unique_ptr<Seed> seed = Seed::Open(folder_.Write("copy", bytes)).value();
  EXPECT_EQ(Find(*seed, Named("hit")), kNothingFound);
  EXPECT_TRUE(Find(*seed, Named("spared")) == codes[1]);
}

}  // namespace
}  // namespace cujit::cache
