// What is kept, for how long, and what makes it stale.

#include <csignal>
#include <filesystem>
#include <fstream>

#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

v1::CacheOutcome OutcomeOf(const Daemon& daemon, const v1::CompileRequest& request) {
  const Reply reply = daemon.Compile(request);
  EXPECT_TRUE(Succeeds(reply));
  return reply.ok() ? reply->cache() : v1::CACHE_OUTCOME_UNSPECIFIED;
}

TEST(Caching, AResultSurvivesARestartAndAKill) {
  Daemon daemon;
  const std::string cubin = daemon.Make(Request({kSaxpy}));
  daemon.Restart();
  EXPECT_EQ(OutcomeOf(daemon, Request({Numbered(1)})), kMiss);
  daemon.Stop(SIGKILL);
  daemon.Start();
  EXPECT_TRUE(daemon.Make(Request({kSaxpy})) == cubin);
  EXPECT_EQ(OutcomeOf(daemon, Request({Numbered(1)})), kHit);
  EXPECT_EQ(daemon.Stats().compiles(), 0);
}

TEST(Caching, EveryPartOfARequestCounts) {
  const Daemon daemon;
  const auto input = [](const std::string& fields) {
    return "inputs { data: '#include \"h\"\\n template <int> __global__ void k() {}' " + fields +
           "}";
  };
  const std::string header = "headers { name: 'h' data: '' }";
  const v1::CompileRequest requests[] = {
      Request({}, "", input(header)),
      Request({}, "", input("headers { name: 'h' data: ' ' }")),
      Request({}, "", input(header + "name: 'other.cu'")),
      Request({}, "", input(header + "name_expressions: 'k<1>'")),
      Request({}, "", input(header) + "output: KIND_PTX"),
      Request({}, "", input(header) + "no_toolkit_headers: true"),
      Request({}, "arch: 'sm_90a'", input(header)),
      Request({}, "define_macro: ['A', 'B']", input(header)),
      Request({}, "define_macro: ['B', 'A']", input(header)),
      Request({}, "define_macro: 'AB'", input(header)),
      Request({}, "lineinfo: true", input(header) + "working_directory: '/a'"),
      Request({}, "lineinfo: true", input(header) + "working_directory: '/b'")};
  for (const v1::CacheOutcome outcome : {kMiss, kHit}) {
    for (const v1::CompileRequest& request : requests)
      EXPECT_EQ(OutcomeOf(daemon, request), outcome) << request.DebugString();
  }
  // Where it cannot reach the output, the folder does not count.
  EXPECT_EQ(OutcomeOf(daemon, Request({}, "", input(header) + "working_directory: '/c'")), kHit);
}

TEST(Caching, EqualOutputsAreStoredOnce) {
  const Daemon daemon;
  EXPECT_TRUE(daemon.Make(Request({kSaxpy})) ==
              daemon.Make(Request({std::string(kSaxpy) + "// the same"})));
  EXPECT_EQ(daemon.Stats().store().entries(), 2);
  EXPECT_EQ(daemon.Stats().store().artifacts(), 1);
}

TEST(Caching, EditingOneInputRecompilesOnlyThatOne) {
  const Daemon daemon;
  daemon.Make(Request({kCaller, kCallee, Numbered(1)}));
  const Reply reply = daemon.Compile(Request({kCaller, kCallee, Numbered(2)}));
  ASSERT_TRUE(Succeeds(reply));
  std::vector<v1::CacheOutcome> steps;
  for (const v1::Step& step : reply->steps()) steps.push_back(step.cache());
  EXPECT_EQ(steps, std::vector({kHit, kHit, kMiss, kMiss}));
}

TEST(Caching, CodeThatReadsTheClockIsNeverStored) {
  const Daemon daemon;
  const std::string use = "extern \"C\" __global__ void k() { printf(WHEN); }";
  const std::string file = daemon.scratch().Write("when.h", "#define WHEN __DATE__\n");
  const v1::CompileRequest requests[] = {
      Request({"#define WHEN __TIME__\n" + use}),
      Request({"#define WHEN __TI\\\nME__\n" + use}),
      Request({"#define CAT(a, b) a##b\n#define WHEN CAT(__TI, ME__)\n" + use}),
      Request({"#define NAME(x) __##x##__\n#define WHEN NAME(TIME)\n" + use}),
      Request({use}, "define_macro: 'WHEN=__TIME__'"),
      Request({use}, "pre_include: '" + file + "'"),
      Request({"#define WHEN __DATE__\n" + use}, "link_time_optimization: true")};
  for (const v1::CompileRequest& request : requests) {
    daemon.Make(request);
    const Reply again = daemon.Compile(request);
    ASSERT_TRUE(Succeeds(again));
    EXPECT_EQ(again->cache(), kMiss);
    EXPECT_FALSE(again->stored());
  }
  EXPECT_EQ(daemon.Stats().store().entries(), 0);
}

uint64_t DiskBytes(const std::string& folder) {
  uint64_t total = 0;
  std::error_code gone;
  for (fs::recursive_directory_iterator file(folder, gone), end; file != end; file.increment(gone))
    total += FileStamp::Of(file->path()).size;
  return total;
}

TEST(Caching, TheLeastRecentlyUsedGoAndTheDiskComesBack) {
  constexpr uint64_t kLimit = 4 << 20;
  const Daemon daemon({.flags = {"--max-size=4M"}});
  const std::string cubin = MakeCubin(kSaxpy);
  const auto heavy = [&](unsigned seed) { return Request({cubin + Noise(100'000, seed)}); };
  for (unsigned seed = 0; seed < 200; ++seed) {
    ASSERT_EQ(OutcomeOf(daemon, heavy(seed + 1)), kMiss);
    ASSERT_EQ(OutcomeOf(daemon, heavy(0)), seed == 0 ? kMiss : kHit);
  }
  EXPECT_EQ(OutcomeOf(daemon, heavy(200)), kHit);
  EXPECT_EQ(OutcomeOf(daemon, heavy(1)), kMiss);
  EXPECT_LE(daemon.Stats().store().size_bytes(), kLimit);
  EXPECT_TRUE(Eventually([&] { return DiskBytes(daemon.dir()) <= kLimit * 3 / 2; }));

  ASSERT_TRUE(daemon.client().Clear().ok());
  EXPECT_LT(DiskBytes(daemon.dir()), kLimit / 20);
  EXPECT_EQ(OutcomeOf(daemon, heavy(0)), kMiss);
}

TEST(Caching, AResultLargerThanTheStoreIsStillDelivered) {
  const Daemon daemon({.flags = {"--max-size=1K"}});
  const Reply reply = daemon.Compile(Request({kSaxpy}));
  ASSERT_TRUE(Succeeds(reply));
  EXPECT_FALSE(reply->stored());
}

TEST(Caching, ADamagedStoreGivesARecompileAndIsCounted) {
  Daemon daemon;
  const std::string cubin = daemon.Make(Request({kSaxpy}));
  daemon.Restart();  // Moves the log's records into tables.
  daemon.Stop(SIGTERM);
  int damaged = 0;
  for (const auto& file : fs::recursive_directory_iterator(daemon.dir())) {
    if (file.path().extension() != ".sst") continue;
    std::fstream(file.path(), std::ios::in | std::ios::out).seekp(40) << "damage";
    ++damaged;
  }
  ASSERT_GT(damaged, 0);
  daemon.Start();
  EXPECT_TRUE(daemon.Make(Request({kSaxpy})) == cubin);
  EXPECT_GT(daemon.Stats().store().damaged_reads(), 0);
  EXPECT_EQ(OutcomeOf(daemon, Request({kSaxpy})), kHit);
}

TEST(Caching, AnEditedToolkitHeaderIsNoticedAtOnce) {
  const Scratch toolkit;
  fs::create_directory_symlink(PinnedToolkit() + "/targets/x86_64-linux/lib", toolkit / "lib");
  toolkit.Write("include/cuda_runtime.h", "");
  toolkit.Write("include/cccl/value.h", "#define VALUE 1\n");
  const Daemon daemon({.toolkits = {toolkit.path()}});
  const v1::CompileRequest request =
      Request({"#include <value.h>\nextern \"C\" __global__ void put(int* x) { *x = VALUE; }"});
  const auto expect = [&](int value, v1::CacheOutcome outcome) {
    EXPECT_EQ(OutcomeOf(daemon, request), outcome);
    EXPECT_TRUE(daemon.Make(request) == MakeCubin(Numbered(value)));
  };
  expect(1, kMiss);
  toolkit.Write("include/cccl/value.h", "#define VALUE 2\n");
  expect(2, kMiss);
  toolkit.Write("include/value.h", "#define VALUE 3\n");
  expect(3, kMiss);
  fs::remove(toolkit / "include/value.h");
  expect(2, kHit);
}

}  // namespace
}  // namespace cujit::testing
