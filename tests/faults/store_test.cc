// The daemon's store on a full disk, under churn, of another format, and holding a wrong result.

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <filesystem>
#include <future>

#include "absl/strings/str_cat.h"
#include "cache/digest.h"
#include "cache/records.pb.h"
#include "cache/store.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

// A finished cubin, which is stored with no compile.
v1::CompileRequest Bulk(unsigned seed) {
  static const std::string cubin = MakeCubin(kSaxpy);
  return Request({cubin + Noise(100'000, seed)});
}

// Whatever the store does, the answer must be right.
bool IsStored(const Daemon& daemon, const v1::CompileRequest& bulk) {
  const Reply reply = daemon.Compile(bulk);
  EXPECT_TRUE(Succeeds(reply));
  EXPECT_TRUE(reply.ok() && reply->binary() == bulk.inputs(0).data());
  return reply.ok() && reply->stored();
}

bool Hits(const Daemon& daemon, const v1::CompileRequest& request) {
  return daemon.Compile(request).value_or(v1::CompileResponse()).cache() == v1::CACHE_OUTCOME_HIT;
}

// A daemon on a tmpfs of 8 MiB, which no other process sees.
class SmallDisk : public ::testing::Test {
 protected:
  void SetUp() override {
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, "") != 0 ||
        mount("tmpfs", disk.path().c_str(), "tmpfs", 0, "size=8m") != 0)
      GTEST_SKIP() << ErrnoError("cannot mount a tmpfs").message();
    const std::string usual = GetEnv("TEST_TMPDIR");
    setenv("TEST_TMPDIR", disk.path().c_str(), 1);
    daemon.emplace(Daemon::Options{.flags = {"--memory-cache=0"}});
    setenv("TEST_TMPDIR", usual.c_str(), 1);
  }

  void TearDown() override {
    if (!daemon) return;
    daemon.reset();
    umount2(disk.path().c_str(), MNT_DETACH);
  }

  void Fill() const {
    const UniqueFd filler(open((disk / "filler").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600));
    ASSERT_TRUE(
        Contains(WriteAll(filler.get(), "", std::string(8 << 20, 'x')).message(), "No space"));
  }

  const Scratch disk;
  std::optional<Daemon> daemon;
};

TEST_F(SmallDisk, WhenItIsFullResultsKeepComingAndWhenItIsFreedCachingResumes) {
  ASSERT_TRUE(IsStored(*daemon, Bulk(0)));
  Fill();
  EXPECT_FALSE(IsStored(*daemon, Bulk(1)));
  EXPECT_TRUE(daemon->Make(Request({kSaxpy})) == MakeCubin(kSaxpy));
  EXPECT_GT(daemon->Stats().store().failed_writes(), 0);
  EXPECT_TRUE(Contains(daemon->Stats().store().problem(), "No space"));

  fs::remove(disk / "filler");
  EXPECT_TRUE(Eventually([&] { return IsStored(*daemon, Bulk(1)); }));
  EXPECT_TRUE(Hits(*daemon, Bulk(1)));
  EXPECT_TRUE(Hits(*daemon, Bulk(0)));
}

TEST_F(SmallDisk, ADaemonStartsOnAFullOne) {
  ASSERT_TRUE(IsStored(*daemon, Bulk(0)));
  daemon->Stop(SIGKILL);
  Fill();
  daemon->Start();
  EXPECT_TRUE(daemon->Make(Request({kSaxpy})) == MakeCubin(kSaxpy));
  EXPECT_FALSE(IsStored(*daemon, Bulk(1)));
  fs::remove(disk / "filler");
  daemon->Restart();
  EXPECT_TRUE(Hits(*daemon, Bulk(0)));
}

TEST_F(SmallDisk, TheStoreDoesNotFillItWhateverItsLimit) {
  for (unsigned seed = 0; seed < 200; ++seed) ASSERT_TRUE(IsStored(*daemon, Bulk(seed))) << seed;
  EXPECT_EQ(daemon->Stats().store().max_size_bytes(), 4 << 20);
}

TEST(Churn, TheDiskNeverHoldsTwiceTheLimitAndAnEntryInUseSurvives) {
  constexpr uint64_t kLimit = 4 << 20;
  const Daemon daemon({.flags = {"--max-size=4M"}});
  ASSERT_TRUE(IsStored(daemon, Bulk(0)));
  std::vector<std::future<void>> writers;
  for (unsigned first = 1000; first <= 4000; first += 1000) {
    writers.push_back(std::async(std::launch::async, [&, first] {
      for (unsigned seed = first; seed < first + 100; ++seed) {
        IsStored(daemon, Bulk(seed));
        ASSERT_TRUE(Hits(daemon, Bulk(0)));
      }
    }));
  }
  uint64_t peak = 0;
  for (const std::future<void>& writer : writers) {
    while (writer.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
      // Listed first: a walk that went on listing would count a table and also what replaces it.
      const std::vector<fs::path> files(fs::directory_iterator(daemon.dir() + "/store/db"), {});
      uint64_t bytes = 0;
      for (const fs::path& file : files) bytes += FileStamp::Of(file).size;
      peak = std::max(peak, bytes);
    }
  }
  EXPECT_GT(peak, kLimit * 3 / 4);
  EXPECT_LE(peak, 2 * kLimit);
  EXPECT_GT(daemon.Stats().store().evictions(), 400);
}

TEST(Format, AStoreOfANewerOneIsLeftUntouchedAndTheDaemonServesWithoutIt) {
  Daemon daemon;
  ASSERT_TRUE(IsStored(daemon, Bulk(0)));
  daemon.Stop(SIGTERM);
  daemon.scratch().Write("daemon/store/FORMAT",
                         absl::StrCat("cujit store ", cache::Store::kFormat + 1, "\n"));
  const auto stamps = [&] {
    std::map<fs::path, FileStamp> all;
    for (const auto& file : fs::recursive_directory_iterator(daemon.dir() + "/store"))
      all[file.path()] = FileStamp::Of(file.path());
    return all;
  };
  const auto before = stamps();
  daemon.Start();
  EXPECT_FALSE(IsStored(daemon, Bulk(0)));
  EXPECT_TRUE(Contains(daemon.Run({"stats"}).out, "Upgrade cujit"));
  EXPECT_NE(daemon.Run({"clear"}).status, 0);
  daemon.Stop(SIGTERM);
  EXPECT_TRUE(stamps() == before);
}

TEST(VerifyHits, CompilesThatShareOfHitsAgain) {
  for (const bool local : {false, true}) {
    const Daemon daemon({.flags = {"--verify-hits=0.25"}, .local = local});
    daemon.Make(Request({kSaxpy}));
    for (int i = 0; i < 12; ++i) EXPECT_TRUE(Hits(daemon, Request({kSaxpy})));
    EXPECT_EQ(daemon.Stats().verified_hits(), 3);
    EXPECT_EQ(daemon.Stats().wrong_hits(), 0);
  }
}

// Makes the store's one entry name other bytes, with every checksum right.
void Plant(const std::string& store, const std::string& bytes) {
  const auto table = cache::LruTable::Open(store + "/db", 1 << 20).value();
  std::string key;
  ASSERT_TRUE(table->database()
                  .Scan("ke", "kf",
                        [&](std::string_view row, std::string_view) {
                          key = row.substr(1);
                          return false;
                        })
                  .ok());
  cache::CandidateList entry;
  ASSERT_TRUE(entry.ParseFromString(table->Read(key).value().value()));
  v1::Output& code = *entry.mutable_candidates(0)->mutable_outcome()->mutable_outputs(0);
  code.set_digest(cache::Digest::Of(bytes).bytes());
  const std::string record = entry.SerializeAsString();
  const cache::Record records[] = {{key, record}, {cache::kArtifactTag + code.digest(), bytes}};
  ASSERT_TRUE(table->Write(records, table->totals().clock + 1).ok());
}

TEST(VerifyHits, CountsADifferenceAndReplacesTheWrongResult) {
  Daemon daemon({.flags = {"--verify-hits=0.5"}});
  const std::string right = daemon.Make(Request({kSaxpy}));
  const std::string wrong = MakeCubin(Numbered(1));
  daemon.Stop(SIGTERM);
  Plant(daemon.dir() + "/store", wrong);
  daemon.Start();
  ASSERT_TRUE(daemon.Make(Request({kSaxpy})) == wrong);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(daemon.Make(Request({kSaxpy})) == right);
  EXPECT_EQ(daemon.Stats().verified_hits(), 2);
  EXPECT_EQ(daemon.Stats().wrong_hits(), 1);
  EXPECT_TRUE(Contains(daemon.Log(), "in1 differs from its hit"));
}

}  // namespace
}  // namespace cujit::testing
