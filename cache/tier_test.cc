// The contract of cache::Tier, run over every tier that needs no server, and then what is peculiar
// to each.

#include "cache/tier.h"

#include <gtest/gtest.h>

#include <memory>
#include <thread>
#include <vector>

#include "cache/disk_tier.h"
#include "cache/memory_tier.h"
#include "tests/support/fake_tier.h"
#include "tests/support/scratch.h"

namespace cujit::cache {
namespace {

using testing::Noise;

constexpr size_t kLimit = 1 << 20;
constexpr std::string_view kMiss = "a miss";

Key Named(const std::string& name) { return {name, FastHash(name)}; }

// An entry whose action read the file `header`, or none if that is empty.
EntryPtr EntryOf(const std::string& code, const std::string& header = "") {
  ManifestRecord record;
  if (!header.empty()) record.add_client()->set_path(header);
  v1::Outcome outcome;
  v1::Output& output = *outcome.add_outputs();
  output.set_name("code");
  output.set_data(code);
  return Entry::Of(Manifest::Of(std::move(record)), std::move(outcome));
}

bool Always(const Manifest& /*manifest*/) { return true; }

// The code of the newest entry that read `header`, or of the newest of all if that is empty.
std::string Find(Tier& tier, const Key& key, const std::string& header = "") {
  const EntryPtr entry =
      tier.Find(key,
                [&](const Manifest& manifest) {
                  return header.empty() || manifest.client_rows()[0].path() == header;
                })
          .value();
  return entry == nullptr ? std::string(kMiss) : std::string(entry->FindOutput("code")->data());
}

struct Kind {
  const char* name;
  std::unique_ptr<Tier> (*make)(const std::string& folder);
};

void PrintTo(const Kind& kind, std::ostream* out) { *out << kind.name; }

constexpr Kind kMemory = {"Memory", [](const std::string& /*folder*/) -> std::unique_ptr<Tier> {
                            return std::make_unique<MemoryTier>(kLimit);
                          }};
constexpr Kind kDisk = {"Disk", [](const std::string& folder) -> std::unique_ptr<Tier> {
                          return std::make_unique<DiskTier>(DiskTier::Options{folder, kLimit});
                        }};
constexpr Kind kFake = {"Fake", [](const std::string& /*folder*/) -> std::unique_ptr<Tier> {
                          return std::make_unique<testing::FakeTier>();
                        }};

class AnyTier : public ::testing::TestWithParam<Kind> {
 protected:
  testing::Scratch folder;
  const std::unique_ptr<Tier> owned = GetParam().make(folder.path());
  Tier& tier = *owned;
  const Key key = Named("k");
};

INSTANTIATE_TEST_SUITE_P(Contract, AnyTier, ::testing::Values(kMemory, kDisk, kFake),
                         ::testing::PrintToStringParamName());

TEST_P(AnyTier, GivesAnEntryOnlyUnderItsOwnKey) {
  EXPECT_EQ(Find(tier, key), kMiss);
  ASSERT_TRUE(tier.Insert(key, EntryOf("cubin")));
  EXPECT_EQ(Find(tier, key), "cubin");
  EXPECT_EQ(Find(tier, Named("other")), kMiss);
  EXPECT_EQ(Find(tier, key.For("uid:1")), kMiss);
}

TEST_P(AnyTier, GivesAnEntryBackWhole) {
  ManifestRecord record;
  record.add_toolkit()->set_path("cuda.h");
  record.add_client()->set_path("a.h");
  v1::Outcome outcome;
  outcome.set_log(std::string("a\0\xff", 3));
  outcome.set_seconds(2.5);
  for (const auto& [name, data] : {std::pair("code", "same"), {"copy", "same"}, {"empty", ""}}) {
    v1::Output& output = *outcome.add_outputs();
    output.set_name(name);
    output.set_data(data);
  }
  const EntryPtr entry = Entry::Of(Manifest::Of(record), outcome, /*uid=*/0);
  ASSERT_TRUE(tier.Insert(key, entry));

  const EntryPtr found = tier.Find(key, Always).value();
  ASSERT_NE(found, nullptr);
  EXPECT_EQ(found->outcome.SerializeAsString(), entry->outcome.SerializeAsString());
  EXPECT_EQ(found->manifest, entry->manifest);
  EXPECT_EQ(found->uid, 0U);
}

TEST_P(AnyTier, KeepsAnOutcomeWithAnErrorAndNoOutputs) {
  v1::Outcome outcome;
  outcome.set_result_code(6);
  outcome.set_error("it does not compile");
  ASSERT_TRUE(tier.Insert(key, Entry::Of(Manifest::Of({}), outcome)));
  const EntryPtr found = tier.Find(key, Always).value();
  ASSERT_NE(found, nullptr);
  EXPECT_EQ(found->outcome.SerializeAsString(), outcome.SerializeAsString());
  EXPECT_EQ(found->uid, std::nullopt);
}

TEST_P(AnyTier, GivesTheNewestEntryWhoseManifestHolds) {
  ASSERT_TRUE(tier.Insert(key, EntryOf("old", "a.h")) && tier.Insert(key, EntryOf("new", "b.h")));
  EXPECT_EQ(Find(tier, key), "new");
  EXPECT_EQ(Find(tier, key, "a.h"), "old");
  EXPECT_EQ(Find(tier, key, "c.h"), kMiss);
}

TEST_P(AnyTier, ReplacesTheEntryWithTheSameManifest) {
  ASSERT_TRUE(tier.Insert(key, EntryOf("old", "a.h")) && tier.Insert(key, EntryOf("new", "a.h")));
  EXPECT_EQ(Find(tier, key), "new");
  int checked = 0;
  EXPECT_EQ(tier.Find(key, [&](const Manifest& /*manifest*/) { return ++checked < 0; }).value(),
            nullptr);
  EXPECT_EQ(checked, 1);
}

TEST_P(AnyTier, RemembersOnlyTheLastStatesOfTheFiles) {
  for (int i = 0; i <= kMaxEntriesOfAKey; ++i)
    ASSERT_TRUE(tier.Insert(key, EntryOf(std::to_string(i), std::to_string(i))));
  EXPECT_EQ(Find(tier, key, "0"), kMiss);
  for (int i = 1; i <= kMaxEntriesOfAKey; ++i)
    EXPECT_EQ(Find(tier, key, std::to_string(i)), std::to_string(i));
}

TEST_P(AnyTier, AnErrorFromTheCheckEndsTheLookUp) {
  ASSERT_TRUE(tier.Insert(key, EntryOf("old", "a.h")) && tier.Insert(key, EntryOf("new", "b.h")));
  int checked = 0;
  const auto fails = [&](const Manifest& /*manifest*/) -> absl::StatusOr<bool> {
    ++checked;
    return absl::AbortedError("gone");
  };
  EXPECT_EQ(tier.Find(key, fails).status(), absl::AbortedError("gone"));
  EXPECT_EQ(checked, 1);
}

// A check waits for a client, which may take any time.
TEST_P(AnyTier, HoldsNoLockDuringTheCheck) {
  ASSERT_TRUE(tier.Insert(key, EntryOf("old", "a.h")));
  const auto inserts = [&](const Manifest& /*manifest*/) {
    return tier.Insert(key, EntryOf("new", "b.h"));
  };
  EXPECT_NE(tier.Find(key, inserts).value(), nullptr);
}

TEST_P(AnyTier, KeysWhoseHashesCollideNeverServeEachOther) {
  const Key forged("forged", key.hash());
  ASSERT_TRUE(tier.Insert(key, EntryOf("honest", "a.h")));
  EXPECT_EQ(Find(tier, forged), kMiss);
  EXPECT_EQ(Find(tier, key), "honest");
  // The tier may keep either of the two, or both.
  tier.Insert(forged, EntryOf("forged", "b.h"));
  EXPECT_NE(Find(tier, key), "forged");
  EXPECT_EQ(Find(tier, forged, "a.h"), kMiss);
}

TEST_P(AnyTier, KeepsACopy) {
  tier.InsertCopy(key, EntryOf("copy"));
  EXPECT_EQ(Find(tier, key), "copy");
}

TEST_P(AnyTier, LosesNoEntryToThreadsThatInsertUnderOneKey) {
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, name = std::to_string(i)] {
      EXPECT_TRUE(tier.Insert(key, EntryOf(name, name)));
      EXPECT_EQ(Find(tier, key, name), name);
    });
  }
  threads.clear();
  for (int i = 0; i < 8; ++i) EXPECT_EQ(Find(tier, key, std::to_string(i)), std::to_string(i));
}

// The engine gives copies only to a tier that has another local tier behind it.
class NearTier : public AnyTier {};

INSTANTIATE_TEST_SUITE_P(Contract, NearTier, ::testing::Values(kMemory, kFake),
                         ::testing::PrintToStringParamName());

TEST_P(NearTier, ACopyNeverReplacesANewerEntry) {
  ASSERT_TRUE(tier.Insert(key, EntryOf("new", "a.h")));
  tier.InsertCopy(key, EntryOf("old", "a.h"));
  EXPECT_EQ(Find(tier, key, "a.h"), "new");
}

TEST(InMemory, TheLeastRecentlyUsedEntryGoesFirst) {
  MemoryTier tier(kLimit);
  ASSERT_TRUE(tier.Insert(Named("used"), EntryOf("used")));
  ASSERT_TRUE(tier.Insert(Named("idle"), EntryOf("idle")));
  for (int i = 0; i < 60; ++i) {
    ASSERT_TRUE(tier.Insert(Named(std::to_string(i)), EntryOf(Noise(50'000, i))));
    ASSERT_EQ(Find(tier, Named("used")), "used");
  }
  EXPECT_EQ(Find(tier, Named("idle")), kMiss);
}

TEST(InMemory, AHugeEntryIsNotKeptAndNorIsTheOneThatItReplaces) {
  MemoryTier tier(kLimit);
  ASSERT_TRUE(tier.Insert(Named("k"), EntryOf("old")));
  ASSERT_TRUE(tier.Insert(Named("other"), EntryOf("other")));
  EXPECT_FALSE(tier.Insert(Named("k"), EntryOf(Noise(kLimit / 2, 1))));
  EXPECT_EQ(Find(tier, Named("k")), kMiss);
  EXPECT_EQ(Find(tier, Named("other")), "other");
}

TEST(InMemory, ReplacingAnEntryGivesItsRoomBack) {
  MemoryTier tier(kLimit);
  ASSERT_TRUE(tier.Insert(Named("idle"), EntryOf("idle")));
  for (int i = 0; i < 60; ++i) ASSERT_TRUE(tier.Insert(Named("k"), EntryOf(Noise(50'000, i))));
  EXPECT_EQ(Find(tier, Named("idle")), "idle");
}

TEST(InMemory, EraseForgetsOneKeyAndClearForgetsAll) {
  MemoryTier tier(kLimit);
  ASSERT_TRUE(tier.Insert(Named("a"), EntryOf("a")) && tier.Insert(Named("b"), EntryOf("b")));
  tier.Erase(Named("a").hash());
  EXPECT_EQ(Find(tier, Named("a")), kMiss);
  EXPECT_EQ(Find(tier, Named("b")), "b");
  tier.Clear();
  EXPECT_EQ(Find(tier, Named("b")), kMiss);
}

class OnDisk : public ::testing::Test {
 protected:
  void SetUp() override { Restart(); }
  void Restart() {
    tier.reset();
    tier.emplace(DiskTier::Options{folder.path(), kLimit,
                                   [this](std::string_view hash) { memory.Erase(hash); }});
  }

  testing::Scratch folder;
  // Loses what the disk evicts, as in the daemon.
  MemoryTier memory{kLimit};
  std::optional<DiskTier> tier;
};

TEST_F(OnDisk, AnEntryAndItsManifestOutliveTheProcess) {
  ASSERT_TRUE(tier->Insert(Named("k"), EntryOf("cubin", "a.h")));
  Restart();
  EXPECT_EQ(Find(*tier, Named("k"), "a.h"), "cubin");
  EXPECT_EQ(tier->FindOutput(Digest::Of("cubin")), "cubin");
  ASSERT_EQ(tier->Origins(Named("k")).size(), 1U);
  EXPECT_EQ(tier->Origins(Named("k"))[0].manifest->client_rows()[0].path(), "a.h");
}

TEST_F(OnDisk, EqualOutputsAreStoredOnce) {
  const EntryPtr entry = EntryOf(Noise(100'000, 1));
  ASSERT_TRUE(tier->Insert(Named("one"), entry) && tier->Insert(Named("two"), entry));
  const Store::Stats stats = tier->store().GetStats();
  EXPECT_EQ(stats.entries, 2U);
  EXPECT_EQ(stats.artifacts, 1U);
  EXPECT_LT(stats.bytes, 110'000U);
}

TEST_F(OnDisk, HitsHereOrInMemoryAndFetchesAllCountAsUse) {
  const EntryPtr noted = EntryOf("noted", "a.h");
  ASSERT_TRUE(tier->Insert(Named("noted"), noted));
  for (const char* name : {"hit", "fetched", "idle"})
    ASSERT_TRUE(tier->Insert(Named(name), EntryOf(name)));
  ASSERT_TRUE(memory.Insert(Named("idle"), EntryOf("idle")));
  for (int i = 0; i < 60; ++i) {
    ASSERT_TRUE(tier->Insert(Named(std::to_string(i)), EntryOf(Noise(50'000, i))));
    tier->NoteUse(Named("noted"), *noted);
    ASSERT_EQ(Find(*tier, Named("hit")), "hit");
    ASSERT_EQ(tier->FindOutput(Digest::Of("fetched")), "fetched");
    tier->store().Settle();
  }
  EXPECT_EQ(Find(*tier, Named("noted")), "noted");
  EXPECT_EQ(Find(*tier, Named("idle")), kMiss);
  EXPECT_EQ(Find(memory, Named("idle")), kMiss);
  EXPECT_EQ(tier->FindOutput(Digest::Of("idle")), std::nullopt);
}

}  // namespace
}  // namespace cujit::cache
