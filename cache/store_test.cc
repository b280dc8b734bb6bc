#include "cache/store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "absl/strings/match.h"
#include "cache/digest.h"
#include "tests/support/scratch.h"

namespace cujit::cache {
namespace {

namespace fs = std::filesystem;
using testing::Noise;

constexpr uint64_t kLimit = 4 << 20;
constexpr size_t kValueSize = 64 << 10;

class StoreTest : public ::testing::Test {
 protected:
  void Open(uint64_t limit = kLimit) {
    store.reset();
    store.emplace(Store::Options{.path = folder.path(), .max_bytes = limit});
  }
  void SetUp() override { Open(); }

  static std::string Name(int number) {
    return RecordKey(kArtifactTag, Digest::Of(Noise(kValueSize, number)).bytes());
  }
  bool Put(int number) {
    const std::string value = Noise(kValueSize, number);
    return store->Put({{Record{Name(number), value}}});
  }
  // Whatever is found must be right.
  bool Holds(int number) {
    const std::optional<std::string> value = store->Get(Name(number));
    EXPECT_TRUE(!value || *value == Noise(kValueSize, number)) << "wrong bytes for " << number;
    return value.has_value();
  }
  std::map<fs::path, std::string> Files() const {
    std::map<fs::path, std::string> files;
    for (const auto& file : fs::recursive_directory_iterator(folder.path())) {
      if (file.is_regular_file()) files[file.path()] = testing::Slurp(file.path());
    }
    return files;
  }

  testing::Scratch folder;
  std::optional<Store> store;
};

TEST_F(StoreTest, KeepsRecordsAndTotalsAcrossARestart) {
  ASSERT_TRUE(Put(1) && Put(2) && Put(2));
  const uint64_t bytes = store->GetStats().bytes;
  Open();
  EXPECT_TRUE(Holds(1) && Holds(2));
  EXPECT_FALSE(Holds(3));
  EXPECT_EQ(store->GetStats().artifacts, 2U);
  EXPECT_EQ(store->GetStats().bytes, bytes);
  EXPECT_LT(bytes, 2 * kValueSize + 1024);
}

TEST_F(StoreTest, ReplacesAnEntry) {
  ASSERT_TRUE(store->Put({{Record{"e1", "old"}}}));
  ASSERT_TRUE(store->Put({{Record{"e1", "new"}}}));
  EXPECT_EQ(store->Get("e1"), "new");
  EXPECT_EQ(store->GetStats().entries, 1U);
}

TEST_F(StoreTest, UnderChurnTheDiskStaysBoundedAndARecordInUseSurvives) {
  constexpr int kCount = 8 * kLimit / kValueSize;
  for (int i = 0; i < kCount; ++i) {
    ASSERT_TRUE(Put(i));
    store->Touch(Name(0));
    store->Settle();
    ASSERT_LE(store->GetStats().bytes, kLimit);
    ASSERT_LE(store->GetStats().disk_bytes, kLimit * 3 / 2);
  }
  EXPECT_TRUE(Holds(0));
  EXPECT_FALSE(Holds(1));
  for (int i = kCount - 50; i < kCount; ++i) EXPECT_TRUE(Holds(i)) << i;
  EXPECT_EQ(store->GetStats().evictions, kCount - store->GetStats().artifacts);
}

TEST_F(StoreTest, ALowerLimitAfterARestartEvictsByLastUseAndFreesTheDisk) {
  for (int i = 0; i < 50; ++i) ASSERT_TRUE(Put(i));
  store->Touch(Name(3));
  Open(kLimit / 8);
  store->Settle();
  EXPECT_TRUE(Holds(3) && Holds(49));
  EXPECT_FALSE(Holds(4));
  EXPECT_LE(store->GetStats().disk_bytes, kLimit / 6);
}

TEST_F(StoreTest, RefusesARecordOverTheLimitAndKeepsTheRest) {
  ASSERT_TRUE(Put(1));
  const std::string huge(kLimit + 1, 'x');
  EXPECT_FALSE(store->Put({{Record{"ahuge", huge}}}));
  EXPECT_TRUE(Holds(1));
}

TEST_F(StoreTest, ClearGivesTheDiskBack) {
  for (int i = 0; i < 40; ++i) ASSERT_TRUE(Put(i));
  ASSERT_GT(store->GetStats().disk_bytes, 40 * kValueSize);
  ASSERT_TRUE(store->Clear().ok());
  EXPECT_LT(store->GetStats().disk_bytes, kValueSize);
  EXPECT_FALSE(Holds(1));
  EXPECT_TRUE(Put(1) && Holds(1));
}

TEST_F(StoreTest, AFlippedBitCostsOnlyTheRecordThatItHit) {
  for (int i = 0; i < 30; ++i) ASSERT_TRUE(Put(i));
  ASSERT_TRUE(store->Put({{Record{"e1", "an entry"}}}));
  Open();  // Moves the records from the log to table files.
  ASSERT_TRUE(Put(30));
  store.reset();
  const std::string victim = Noise(kValueSize, 7).substr(kValueSize / 2, 32);
  for (const auto& [path, bytes] : Files()) {
    if (const size_t at = bytes.find(victim); at != std::string::npos)
      std::fstream(path).seekp(static_cast<int>(at)).put(static_cast<char>(bytes[at] ^ 1));
  }
  Open();
  ASSERT_TRUE(Put(31));  // This one is only in the log.
  store->WhenMended([&] { EXPECT_FALSE(Holds(7)); });
  for (int start = 0; start < 2; ++start) {
    for (int i = 0; i < 32; ++i) EXPECT_EQ(Holds(i), i != 7) << i;
    EXPECT_EQ(store->Get("e1"), "an entry");
    EXPECT_EQ(store->GetStats().damaged_reads, 1U - start);
    Open();
  }
  EXPECT_FALSE(fs::exists(folder / "damaged"));
  EXPECT_TRUE(Put(7) && Holds(7));
}

TEST_F(StoreTest, WhicheverFileIsTruncatedOrLostTheRecordsInOtherFilesAreKept) {
  constexpr int kCount = 12;
  for (int i = 0; i < kCount; ++i) {
    ASSERT_TRUE(Put(i));
    if (i % 5 == 4) Open();
  }
  store.reset();
  const auto files = Files();
  for (const bool lose : {false, true}) {
    for (const auto& [victim, victim_bytes] : files) {
      SCOPED_TRACE(victim.filename().string() + (lose ? " lost" : " truncated"));
      store.reset();
      fs::remove_all(folder / "db");
      for (const auto& [path, bytes] : files) folder.Write(path.string(), bytes);
      fs::resize_file(victim, victim_bytes.size() / 2);
      if (lose) fs::remove(victim);
      Open();
      for (int i = 0; i < kCount; ++i) {
        bool holds = false;
        store->WhenMended([&] { holds = Holds(i); });
        // A log has a header in every 32 KiB, so it is sought in two places.
        const std::string value = Noise(kValueSize, i);
        EXPECT_TRUE(holds || absl::StrContains(victim_bytes, value.substr(0, 16)) ||
                    absl::StrContains(victim_bytes, value.substr(100, 16)))
            << i;
      }
      for (int i = 0; i <= kCount; ++i) EXPECT_TRUE(Put(i) && Holds(i));
    }
  }
}

TEST(HeldFolder, IsOneHoldersAndStaysItsOwnWhenItIsMoved) {
  const testing::Scratch parent;
  const absl::StatusOr<HeldFolder> held = HeldFolder::Hold(parent / "store");
  ASSERT_TRUE(held.ok());
  EXPECT_TRUE(absl::IsAborted(HeldFolder::Hold(parent / "store").status()));
  std::filesystem::rename(parent / "store", parent / "aside");
  EXPECT_TRUE(HeldFolder::Hold(parent / "store").ok());
  ASSERT_TRUE(ReplaceFile(held->alias() + "/file", "text").ok());
  EXPECT_EQ(testing::Slurp(parent / "aside/file"), "text");
  EXPECT_TRUE(std::filesystem::is_empty(parent / "store"));
  EXPECT_EQ(held->Readable(absl::InternalError("in " + held->alias())).message(),
            "in " + parent / "store");
}

TEST(Store, WritesNothingIntoASuccessorAfterItsFolderIsMoved) {
  const testing::Scratch parent;
  Store old({.path = parent / "store", .max_bytes = 1 << 20});
  std::filesystem::rename(parent / "store", parent / "aside");
  std::filesystem::create_directories(parent / "store/db");
  for (uint32_t i = 0; i < 100; ++i) {
    const std::string bytes = testing::Noise(20'000, i);
    ASSERT_TRUE(old.Put({{Record{"a" + std::to_string(i), bytes}}}));
  }
  old.Settle();
  EXPECT_TRUE(std::filesystem::is_empty(parent / "store/db"));
}

TEST_F(StoreTest, LeavesANewerFormatUntouched) {
  ASSERT_TRUE(Put(1));
  store.reset();
  EXPECT_EQ(testing::Slurp(folder / "FORMAT"), "cujit store 3\n");
  folder.Write("FORMAT", "cujit store 4\n");
  const auto before = Files();
  Open();
  EXPECT_FALSE(Holds(1));
  EXPECT_FALSE(Put(2));
  EXPECT_FALSE(store->Clear().ok());
  EXPECT_THAT(store->GetStats().problem, ::testing::HasSubstr("has format 4"));
  store.reset();
  EXPECT_TRUE(Files() == before);
}

}  // namespace
}  // namespace cujit::cache
