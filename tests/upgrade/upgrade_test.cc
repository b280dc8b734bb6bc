// Today's daemon, given the store, the fleet records, the recording and the clients' messages that
// release 1 really made. capture.py has the workload, under the names that are used here.

#include <csignal>
#include <filesystem>
#include <set>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "cache/key.h"
#include "google/protobuf/util/message_differencer.h"
#include "tests/network/servers.h"
#include "tests/support/one_line.h"
#include "tests/support/oracle.h"
#include "tests/upgrade/release.h"

namespace cujit::testing {
namespace {

using google::protobuf::util::MessageDifferencer;

// Release 1 may have compiled these with a precompiled header that stood in for the program itself.
bool MayHaveUsedAWrongPch(const OldCall& call) {
  return call.name == "includes_itself" || call.name == "asks_for_itself";
}

// Release 1 may have given these the same "unique" symbols as another program.
bool MayShareUniqueNames(const OldCall& call) { return call.name == "unique_names"; }

// The client hid this program's real name, so no daemon can compile it rightly.
bool HidItsName(const OldCall& call) { return call.name == "includes_its_name"; }

// Whether it is a compile whose old result is right and was stored.
bool IsSound(const OldCall& call) {
  return call.result().success() && !MayHaveUsedAWrongPch(call) && !MayShareUniqueNames(call) &&
         !HidItsName(call);
}

// NVRTC puts its process ID and the time into the names of an anonymous namespace.
bool DiffersEachTime(const OldCall& call) {
  return MayShareUniqueNames(call) || call.name == "anonymous_whole_program";
}

// Compares two replies, apart from how they came about and from fields that release 1 lacks.
::testing::AssertionResult SaysTheSame(v1::LocalResponse old, v1::LocalResponse now) {
  for (v1::LocalResponse* response : {&old, &now}) {
    if (!response->has_compile_with_files()) continue;
    v1::CompileResponse& result = *response->mutable_compile_with_files()->mutable_result();
    result.clear_cache();
    result.clear_timings();
    result.clear_compiler_verdict();
    result.clear_kernels();
    result.clear_headers();
    result.clear_name();
    for (v1::Step& step : *result.mutable_steps()) {
      step.clear_cache();
      step.clear_toolkit();
      step.clear_arch();
      step.clear_miss_reasons();
    }
  }
  std::string differences;
  MessageDifferencer differencer;
  differencer.ReportDifferencesToString(&differences);
  if (differencer.Compare(old, now)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << differences.substr(0, 1000);
}

// What NVRTC itself makes of a drop-in's call that reads no files.
std::string DirectResult(const OldCall& call) {
  const v1::Input& input = call.compile().inputs(0);
  const auto& flags = call.compile().verbatim().flags();
  Program program{input.data(), {flags.begin(), flags.end()}, input.name()};
  program.toolkit_headers = false;
  for (const v1::Header& header : input.headers())
    program.headers.emplace_back(header.name(), header.data());
  return DirectNvrtc(program).output;
}

// A real valkey-server that holds a release's fleet records.
class OldFleet : public Valkey {
 public:
  explicit OldFleet(const Release& release) : key_(release / "fleet.key") {
    const Outcome loaded =
        Execute({.arguments = {Pinned("valkey-cli"), "-p", port().number(), "--pipe"},
                 .input = Slurp(release / "fleet.resp")});
    CHECK_EQ(loaded.status, 0) << loaded.out << loaded.err;
  }

  Daemon::Options Node() const {
    return {.flags = {"--shared-cache=redis://" + port().address(), "--shared-cache-key=" + key_}};
  }

 private:
  const std::string key_;
};

class Upgrade : public ::testing::Test {
 protected:
  // Fails the test if there are none.
  std::vector<OldCall> Calls(bool (*wanted)(const OldCall&)) const {
    std::vector<OldCall> calls;
    std::ranges::copy_if(release_.calls(), std::back_inserter(calls), wanted);
    EXPECT_FALSE(calls.empty());
    return calls;
  }

  void GiveTheOldStore(Daemon& daemon) const {
    ASSERT_EQ(daemon.Stop(SIGTERM).status, 0);
    std::filesystem::remove_all(daemon.dir() + "/store");
    std::filesystem::copy(release_ / "store", daemon.dir() + "/store",
                          std::filesystem::copy_options::recursive);
    daemon.Start();
  }

  void ExpectSoundResultsToHit(const Daemon& daemon) const {
    for (const OldCall& call : Calls(IsSound)) {
      const v1::LocalResponse response = Replay(call, daemon);
      EXPECT_TRUE(SaysTheSame(call.response, response)) << call.name;
      // A finished cubin passes through with no job, so it has nothing to hit.
      if (call.result().backend() == v1::BACKEND_NONE) continue;
      EXPECT_EQ(response.compile_with_files().result().cache(), kHit) << call.name;
    }
    EXPECT_EQ(daemon.Stats().compiles(), 0);
  }

  void ExpectEveryDigestToBeFound(const Daemon& daemon) const {
    for (const OldCall& call : Calls([](const OldCall& old) { return old.result().success(); })) {
      for (const v1::Step& step : call.result().steps()) {
        const absl::StatusOr<v1::GetArtifactResponse> artifact =
            daemon.client().GetArtifact(step.digest());
        ASSERT_TRUE(artifact.ok()) << call.name << ": " << artifact.status();
        EXPECT_EQ(cache::Digest::Of(artifact->binary()).Hex(), step.digest()) << call.name;
      }
    }
  }

  void ExpectSpoiltResultsToBeMadeAgain(const Daemon& daemon) const {
    for (const v1::CacheOutcome outcome : {kMiss, kHit}) {
      for (const OldCall& call : Calls(MayHaveUsedAWrongPch)) {
        if (!call.is_compile()) continue;
        const v1::CompileResponse result = Replay(call, daemon).compile_with_files().result();
        EXPECT_EQ(result.cache(), outcome) << call.name;
        EXPECT_TRUE(result.binary() == DirectResult(call)) << call.name;
      }
      for (const OldCall& call : Calls(MayShareUniqueNames)) {
        if (!call.is_compile()) continue;
        const v1::CompileResponse result = Replay(call, daemon).compile_with_files().result();
        EXPECT_TRUE(Succeeds(result));
        EXPECT_EQ(result.cache(), outcome) << v1::Kind_Name(result.kind());
      }
    }
  }

  // The old drop-in answers any rejection by compiling in its own process, under the real name.
  void ExpectAHiddenNameToBeRefused(const Daemon& daemon) const {
    const OldCall call = Calls(HidItsName).back();
    ASSERT_TRUE(Succeeds(call.result()));
    const v1::CompileResponse result = Replay(call, daemon).compile_with_files().result();
    EXPECT_TRUE(IsRejected(result, "includes a file of its own name"));
    EXPECT_TRUE(result.binary().empty());
  }

  const Release release_{"release-1.tar.gz"};
};

TEST_F(Upgrade, TheOldStoreHasWrongResultsForTheseTestsToCatch) {
  std::set<std::string> wrong;
  for (const OldCall& call : Calls(MayHaveUsedAWrongPch)) {
    if (call.result().stored() && call.result().binary() != DirectResult(call))
      wrong.insert(call.name);
  }
  EXPECT_EQ(wrong, (std::set<std::string>{"asks_for_itself", "includes_itself"}));
}

TEST_F(Upgrade, TheOldStoreOpensWholeAndStaysSoAfterARestart) {
  ASSERT_EQ(Slurp(release_ / "store/FORMAT"), "cujit store 1\n");
  Daemon daemon;
  GiveTheOldStore(daemon);
  EXPECT_EQ(Slurp(daemon.dir() + "/store/FORMAT"), "cujit store 3\n");
  for (int start = 0; start < 2; ++start) {
    if (start > 0) daemon.Restart();
    EXPECT_GE(daemon.client().ListEntries()->total_entries(), daemon.Stats().store().entries());
    ExpectEveryDigestToBeFound(daemon);
    ExpectSoundResultsToHit(daemon);
    const v1::StoreStats store = daemon.Stats().store();
    EXPECT_EQ(store.damaged_reads(), 0);
    EXPECT_EQ(store.failed_writes(), 0);
    EXPECT_EQ(store.problem(), "");
  }
}

TEST_F(Upgrade, AnOldEntryIsRemovedUnderItsOldKeyAndItsNewOne) {
  Daemon daemon;
  GiveTheOldStore(daemon);
  ExpectSoundResultsToHit(daemon);
  v1::ListEntriesRequest request;
  request.mutable_filter()->set_tool("nvrtc");
  v1::EntryFilter filter;
  filter.add_ids(daemon.client().ListEntries(request)->entries(0).id());
  EXPECT_EQ(daemon.client().RemoveEntries(filter)->entries(), 2);
}

TEST_F(Upgrade, NoWrongResultComesOutOfTheOldStore) {
  Daemon daemon;
  GiveTheOldStore(daemon);
  ExpectSpoiltResultsToBeMadeAgain(daemon);
  ExpectAHiddenNameToBeRefused(daemon);
}

TEST_F(Upgrade, TheOldStoreMovesWholeAsASeedAndByImport) {
  Daemon old;
  GiveTheOldStore(old);
  const std::string file = old.scratch() / "old.cujit";
  ASSERT_EQ(old.Run({"export", file}).status, 0);
  const Daemon seeded({.flags = {"--seed=" + file}});
  const Daemon importer;
  ASSERT_EQ(importer.Run({"import", file}).status, 0);
  for (const Daemon* daemon : {&seeded, &importer}) {
    ExpectEveryDigestToBeFound(*daemon);
    ExpectSoundResultsToHit(*daemon);
    ExpectSpoiltResultsToBeMadeAgain(*daemon);
  }
}

TEST_F(Upgrade, ANewNodeLeavesTheEntriesOfOldNodesAsTheyAre) {
  const OldFleet fleet(release_);
  std::map<std::string, std::string> lists;
  for (const std::string& name : fleet.Names("entry")) lists[name] = fleet.Ask({"DUMP", name});
  const Daemon daemon(fleet.Node());
  ExpectSoundResultsToHit(daemon);
  ExpectSpoiltResultsToBeMadeAgain(daemon);
  EXPECT_GT(daemon.client().SyncSharedCache()->writes(), 0);
  for (const auto& [name, bytes] : lists) EXPECT_TRUE(fleet.Ask({"DUMP", name}) == bytes) << name;
}

TEST_F(Upgrade, TheOldFleetRecordsServeANodeWithAnEmptyStore) {
  const OldFleet fleet(release_);
  const Daemon daemon(fleet.Node());
  ExpectSoundResultsToHit(daemon);
  const v1::FleetStats stats = daemon.Stats().fleet();
  EXPECT_GT(stats.hits(), 0);
  EXPECT_EQ(stats.misses(), 0);
  EXPECT_EQ(stats.rejected_records(), 0);
  EXPECT_EQ(stats.errors(), 0);
}

TEST_F(Upgrade, TheOldFleetRecordsAreFoundByDigest) {
  const OldFleet fleet(release_);
  ExpectEveryDigestToBeFound(Daemon(fleet.Node()));
}

TEST_F(Upgrade, NoWrongResultComesOutOfTheOldFleetRecords) {
  const OldFleet fleet(release_);
  const Daemon daemon(fleet.Node());
  ExpectSpoiltResultsToBeMadeAgain(daemon);
  ExpectAHiddenNameToBeRefused(daemon);
}

TEST_F(Upgrade, OldClientsGetTheOldRepliesFromAnEmptyDaemon) {
  const Daemon daemon;
  for (const OldCall& call : release_.calls()) {
    if (call.is_compile() && (MayHaveUsedAWrongPch(call) || HidItsName(call))) continue;
    const v1::LocalResponse response = Replay(call, daemon);
    if (call.is_compile() && DiffersEachTime(call)) {
      EXPECT_TRUE(Succeeds(response.compile_with_files().result())) << call.name;
    } else {
      EXPECT_TRUE(SaysTheSame(call.response, response)) << call.name;
    }
  }
  EXPECT_EQ(daemon.Stats().fallbacks().compile_failed(), 1);
}

TEST_F(Upgrade, AnOldDropInThatHidesTheNameOfASelfIncludingProgramIsRefused) {
  const Daemon daemon;
  ExpectAHiddenNameToBeRefused(daemon);
  // The first call has left an entry behind, which must not get past the check.
  ExpectAHiddenNameToBeRefused(daemon);
}

TEST_F(Upgrade, TheOldRecordingWarmsTheCacheForTheOldDropIn) {
  const std::vector<OldCall> calls =
      Calls([](const OldCall& call) { return call.name == "recorded" && call.is_compile(); });
  const Daemon daemon;
  const Outcome warmed = daemon.Run({"warm", release_ / "recording"});
  EXPECT_EQ(warmed.status, 0) << warmed.err;
  EXPECT_EQ(warmed.out, absl::StrCat(calls.size(), " compiled, 0 already cached, 0 failed\n"));
  for (const OldCall& call : calls) {
    const v1::LocalResponse response = Replay(call, daemon);
    EXPECT_EQ(response.compile_with_files().result().cache(), kHit);
    EXPECT_TRUE(SaysTheSame(call.response, response));
  }
}

std::string CompilePut(const Daemon& daemon) {
  daemon.scratch().Write(
      "put.cu", "#include \"value.h\"\nextern \"C\" __global__ void put(int* x) { *x = VALUE; }");
  daemon.scratch().Write("value.h", "#define VALUE 7\n");
  return daemon.Run({"compile", "put.cu", "--arch", "sm_90", "-o", "-"}).out;
}

// `cujit export` wrote the file after the same command.
TEST(Exports, AFileOfFormat1IsServedAsASeedAndAfterAnImport) {
  const std::string file = Runfile("tests/upgrade/export-1.cujit");
  const Daemon seeded({.flags = {"--seed=" + file}});
  const Daemon importer;
  ASSERT_EQ(importer.Run({"import", file}).out, "1 entries imported, 0 already cached\n");
  for (const Daemon* daemon : {&seeded, &importer}) {
    EXPECT_TRUE(CompilePut(*daemon) == MakeCubin(Numbered(7)));
    EXPECT_EQ(daemon->Stats().compiles(), 0);
  }
}

// A daemon of format 2 made the store for the same command.
TEST(Stores, OneOfFormat2HitsAndCanBeListedAndRemovedFrom) {
  Daemon daemon;
  daemon.Stop(SIGTERM);
  std::filesystem::remove_all(daemon.dir() + "/store");
  ASSERT_EQ(Execute({{"tar", "xf", Runfile("tests/upgrade/store-2.tar.gz"), "--no-same-owner", "-C",
                      daemon.dir()}})
                .status,
            0);
  ASSERT_EQ(Slurp(daemon.dir() + "/store/FORMAT"), "cujit store 2\n");
  daemon.Start();
  const std::string cubin = MakeCubin(Numbered(7));
  EXPECT_EQ(daemon.Run({"rm", "--unused-for=30d"}).out, "removed 0 entries, which frees 0 B\n");
  v1::EntryFilter filter;
  for (int start = 0; start < 2; ++start) {
    const v1::ListEntriesResponse listed = *daemon.client().ListEntries();
    ASSERT_EQ(listed.entries_size(), 1);
    EXPECT_EQ(listed.entries(0).size_bytes(), cubin.size());
    EXPECT_GT(listed.entries(0).compile_seconds(), 0);
    filter.add_ids(listed.entries(0).id());
    EXPECT_TRUE(CompilePut(daemon) == cubin);
    EXPECT_EQ(daemon.Stats().compiles(), 0);
    daemon.Restart();
  }
  EXPECT_EQ(daemon.client().RemoveEntries(filter)->freed_bytes(), cubin.size());
  EXPECT_TRUE(CompilePut(daemon) == cubin);
  EXPECT_EQ(daemon.Stats().compiles(), 1);
}

// If this fails, the caches that today's daemon fills would be lost in the next upgrade. Undo the
// change to the action or to cache/key.cc. If it is needed, have Tool::FormerKey give the key that
// is pinned here, add an archive of the last release with capture.py, and then pin the new key.
TEST(Keys, AFixedCompileKeepsItsActionAndItsKey) {
  // A lease shows the action, and the daemon gives one since it has no NVRTC of this build.
  OldCall call;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"pb(compile_with_files {
             lease_seconds: 10
             compile {
               inputs {
                 name: "k.cu"
                 data: "#include <h.h>"
                 headers { name: "h.h" data: "template <int> __global__ void k() {}" }
                 name_expressions: "k<1>"
               }
               working_directory: "/work"
               verbatim {
                 flags: [ "-arch=sm_90", "-lineinfo" ]
                 nvrtc {
                   build_id: "0123456789abcdef"
                   builtins_build_id: "fedcba9876543210"
                   version: "13.0"
                 }
               }
             }
           })pb",
      &call.request));
  call.frame = call.request.SerializeAsString();
  const v1::LocalResponse response = Replay(call, Daemon());
  ASSERT_TRUE(response.compile_with_files().has_lease()) << OneLine(response);
  const v1::Action& action = response.compile_with_files().lease().action();
  const cache::Key key = cache::Key::Of(action);
  EXPECT_EQ(absl::BytesToHexString(key.hash()), "f7144fa9a4cb55e7b45424087eb9da65")
      << OneLine(action);
  EXPECT_EQ(key.digest().Hex(), "bd390a621a25f8e19946ce3b32524aa6eaf295544893a30db1d71cde09f2ade1");
}

}  // namespace
}  // namespace cujit::testing
