#include "cache/cache.h"

#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "tests/support/scratch.h"

namespace cujit::cache {
namespace {

Key Named(const std::string& name) { return {name, FastHash(name)}; }

std::shared_ptr<const Manifest> Reading(const std::string& header) {
  auto manifest = std::make_shared<Manifest>();
  if (!header.empty()) manifest->record.add_client()->set_path(header);
  return manifest;
}

class CacheTest : public ::testing::Test {
 protected:
  void SetUp() override { Restart(); }
  void Restart() {
    cache.reset();
    cache.emplace(Cache::Options{folder.path(), 1 << 20, 1 << 20});
  }
  bool Insert(const Key& key, const std::string& bytes, const std::string& header = "") {
    return cache->Insert(key, Reading(header), {Artifact::Of(bytes), "log", {"name"}, 2.5});
  }
  std::optional<Result> Find(const Key& key, const std::string& header = "",
                             Reach reach = Reach::kDisk) {
    return *cache->Find(key, reach, [&](const Manifest& manifest) {
      return manifest.record.client(0).path() == header;
    });
  }

  testing::Scratch folder;
  std::optional<Cache> cache;
};

TEST(Digest, IsSha256) {
  const std::string abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  EXPECT_EQ(Digest::Of("abc").Hex(), abc);
  EXPECT_EQ(*Digest::FromHex(absl::AsciiStrToUpper(abc)), Digest::Of("abc"));
  EXPECT_FALSE(Digest::FromHex(abc.substr(2)).ok());
  EXPECT_FALSE(Digest::FromHex("x" + abc.substr(1)).ok());
}

TEST(Key, IsXxh3OfAnEncodingThatNeverChanges) {
  EXPECT_EQ(absl::BytesToHexString(FastHash("")), "99aa06d3014798d86001c324468d497f");
  PathRecord row;
  row.set_path("ab");
  row.set_same_as(7);
  const Key key = Key::Of(row);
  EXPECT_EQ(absl::BytesToHexString(key.material()),
            "0100000000000000"                                      // The recipe.
            "0200000000000000"                                      // Two fields.
            "0100000000000000010000000000000002000000000000006162"  // Tag, count, size, "ab".
            "040000000000000001000000000000000700000000000000");
  EXPECT_EQ(key.hash(), FastHash(key.material()));
}

TEST(Key, KeepsNeighbouringValuesApart) {
  Candidate left;
  left.add_lowered_names("ab");
  left.add_lowered_names("c");
  Candidate right;
  right.add_lowered_names("a");
  right.add_lowered_names("bc");
  EXPECT_NE(Key::Of(left).hash(), Key::Of(right).hash());
}

TEST(PathListing, TellsALinkFromACopy) {
  const PathState file = {PATH_TYPE_REGULAR, Digest::Of("x"), 1, 10};
  const PathState copy = {PATH_TYPE_REGULAR, Digest::Of("x"), 1, 11};
  PathListing recorder;
  const PathRecord first = recorder.Record("a.h", file);
  const PathRecord second = recorder.Record("b.h", file);

  PathListing linked;
  EXPECT_TRUE(linked.Matches(first, copy) && linked.Matches(second, copy));
  PathListing copied;
  EXPECT_TRUE(copied.Matches(first, file));
  EXPECT_FALSE(copied.Matches(second, copy));
}

TEST_F(CacheTest, AResultComesBackWholeFromDiskAndThenFromMemory) {
  ASSERT_TRUE(Insert(Named("k"), "cubin", "a.h"));
  Restart();
  EXPECT_FALSE(Find(Named("k"), "a.h", Reach::kMemory));
  for (const Reach reach : {Reach::kDisk, Reach::kMemory}) {
    const std::optional<Result> result = Find(Named("k"), "a.h", reach);
    ASSERT_TRUE(result);
    EXPECT_EQ(result->artifact->bytes, "cubin");
    EXPECT_EQ(result->artifact->digest, Digest::Of("cubin"));
    EXPECT_EQ(result->log, "log");
    EXPECT_EQ(result->lowered_names, std::vector<std::string>{"name"});
    EXPECT_EQ(result->compile_seconds, 2.5);
  }
}

TEST_F(CacheTest, AHashCollisionIsAMissInMemoryAndOnDisk) {
  ASSERT_TRUE(Insert(Named("honest"), "cubin"));
  const Key forged("forged", Named("honest").hash());
  EXPECT_FALSE(Find(forged));
  Restart();
  EXPECT_FALSE(Find(forged));
  EXPECT_TRUE(Find(Named("honest")));
}

TEST_F(CacheTest, RemembersTheLastSixteenStatesOfTheHeaders) {
  for (int i = 0; i <= 16; ++i) {
    ASSERT_TRUE(Insert(Named("k"), "cubin" + std::to_string(i), std::to_string(i)));
  }
  EXPECT_FALSE(Find(Named("k"), "0"));
  EXPECT_EQ(Find(Named("k"), "1").value().artifact->bytes, "cubin1");
  EXPECT_EQ(Find(Named("k"), "16").value().artifact->bytes, "cubin16");
}

TEST_F(CacheTest, EqualOutputsAreStoredOnce) {
  const std::string bytes = testing::Noise(100'000, 1);
  ASSERT_TRUE(Insert(Named("one"), bytes) && Insert(Named("two"), bytes));
  const Store::Stats stats = cache->store().GetStats();
  EXPECT_EQ(stats.entries, 2U);
  EXPECT_EQ(stats.artifacts, 1U);
  EXPECT_LT(stats.bytes, 110'000U);
}

TEST_F(CacheTest, HitsAndFetchesFromMemoryCountAsUse) {
  ASSERT_TRUE(Insert(Named("hit"), "hit") && Insert(Named("fetched"), "fetched") &&
              Insert(Named("idle"), "idle"));
  for (int i = 0; i < 60; ++i) {
    ASSERT_TRUE(Insert(Named(std::to_string(i)), testing::Noise(50'000, i)));
    ASSERT_TRUE(Find(Named("hit")));
    ASSERT_NE(cache->FindArtifact(Digest::Of("fetched"), Reach::kDisk), nullptr);
    cache->store().Settle();
  }
  EXPECT_FALSE(Find(Named("idle")));
  EXPECT_EQ(cache->FindArtifact(Digest::Of("idle"), Reach::kDisk), nullptr);
}

}  // namespace
}  // namespace cujit::cache
