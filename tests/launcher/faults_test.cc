// Whatever goes wrong, a build is right or ends with the compiler's own error.

#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "tests/launcher/builds.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

class Faults : public Builds {
 protected:
  explicit Faults(Daemon::Options options = {}) : Builds(std::move(options)) {
    Write("slow.cc", kSlow);
  }

  Command Slow(const std::string& output) const {
    return InFolder(Served(Gxx({"-c", "slow.cc", "-o", output})));
  }

  bool SomeoneWaits() const {
    return daemon.Reaches([](const v1::WorkerStats& workers) { return workers.waiting() == 2; });
  }

  void ExpectRight(const std::string& output) const {
    ASSERT_EQ(Execute(InFolder(Plain(Gxx({"-c", "slow.cc", "-o", "plain.o"})))).status, 0);
    EXPECT_TRUE(Slurp(folder + "/" + output) == Slurp(folder + "/plain.o"));
  }

  // A build whose object holds that many bytes, which do not compress.
  Words Large(size_t size, unsigned seed = 1) const {
    Write("noise.bin", Noise(size, seed));
    Write("large.c", R"(asm(".data\n.incbin \"noise.bin\"");)");
    return Gcc({"-c", "large.c"});
  }
};

TEST_F(Faults, AnInterruptEndsTheCompilerAndLeavesNothing) {
  HeldCompile compile(Slow("k.o"));
  const std::vector<pid_t> compilers = compile.compilers();
  kill(compile.pid(), SIGINT);
  compile.Signal(SIGINT);
  EXPECT_EQ(compile.Finish().status, 128 + SIGINT);
  EXPECT_TRUE(Eventually([&] { return std::ranges::none_of(compilers, IsAlive); }));
  EXPECT_FALSE(fs::exists(folder + "/k.o"));
  EXPECT_TRUE(fs::is_empty(files / "tmp"));
  EXPECT_EQ(daemon.Stats().store().entries(), 0);
}

TEST_F(Faults, AKilledHoldersLeaseGoesToOneWhoWaits) {
  HeldCompile holder(Slow("k.o"));
  Child waiter(Slow("k.o"));
  ASSERT_TRUE(SomeoneWaits());
  kill(holder.pid(), SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !IsAlive(holder.compilers().front()); }));
  EXPECT_EQ(waiter.Wait().status, 0);
  ExpectRight("k.o");
  EXPECT_EQ(daemon.Stats().compiles(), 2);
}

TEST_F(Faults, ACompileKeepsItsLeaseForLongerThanTheTerm) {
  HeldCompile holder(Slow("k.o"));
  Child waiter(Slow("k.o"));
  ASSERT_TRUE(SomeoneWaits());
  absl::SleepFor(absl::Seconds(12));  // The term is 10 s.
  EXPECT_EQ(holder.Finish().status, 0);
  EXPECT_EQ(waiter.Wait().status, 0);
  EXPECT_EQ(daemon.Stats().compiles(), 1);
  EXPECT_EQ(daemon.Stats().joined(), 1);
}

TEST_F(Faults, WhenTheDaemonDiesTheHolderAndTheWaiterStillBuild) {
  Write("other/slow.cc", kSlow);
  HeldCompile holder(Slow("k.o"));
  Command elsewhere = Slow("k.o");
  elsewhere.folder += "/other";
  Child waiter(elsewhere);
  ASSERT_TRUE(SomeoneWaits());
  daemon.Stop(SIGKILL);
  EXPECT_EQ(holder.Finish().status, 0);
  EXPECT_EQ(waiter.Wait().status, 0);
  ExpectRight("k.o");
  ExpectRight("other/k.o");
}

TEST_F(Faults, WithNoDaemonTheCompilerRunsAsItIs) {
  const Words build = Large(100);
  const Made plain = Take(Plain(build));
  environment.push_back("LD_PRELOAD=" + Runfile("deploy/libexec/cujit/libcujit_preload.so"));
  environment.push_back("CUJIT_SOCKET=" + files / "absent.sock");
  ExpectEqual(Take(Plain(build)), plain);
}

TEST_F(Faults, OnAFullDiskAHitGivesTheCompilersOwnError) {
  const Words build = Joined(Large(1 << 20), {"-o", "small/large.o"});
  fs::create_directory(folder + "/small");
  const Words on_small_disk = {"unshare",
                               "--mount",
                               "--map-current-user",
                               "--keep-caps",
                               "sh",
                               "-c",
                               R"(mount -t tmpfs -o size=64k tmpfs small || exit 99
                                  "$@" 2>&1 | grep -c 'No space'; ls -A small)",
                               "sh"};
  if (Take(Plain(Joined(on_small_disk, {"true"}))).outcome.status != 0)
    GTEST_SKIP() << "no file system can be mounted here";
  for (const char* when_cached : {"compile_failed", "refused_path"}) {
    EXPECT_EQ(Build(Joined(on_small_disk, build)), when_cached);
    Build(build);
  }
  EXPECT_GT(std::stoi(Take(Served(Joined(on_small_disk, build))).outcome.out), 0);
}

TEST_F(Faults, TwoDifferentCompilesToOnePathSpoilNoEntry) {
  HeldCompile first(Slow("k.o"));
  Write("c.c", "int other;\n");
  EXPECT_EQ(Run(Gcc({"-c", "c.c", "-o", "k.o"})), "files_changed");
  EXPECT_EQ(first.Finish().status, 0);
  EXPECT_EQ(daemon.Stats().store().entries(), 0);
}

TEST_F(Faults, AnOutputLargerThanAMessageIsKeptInParts) { ExpectMissThenHit(Large(70 << 20)); }

class SmallCache : public Faults {
 protected:
  SmallCache() : Faults({.flags = {"--max-size=40M", "--memory-cache=0"}}) {}
};

TEST_F(SmallCache, AnOutputThatHasLostAPartIsCompiledAgain) {
  for (const unsigned seed : {1, 2, 3, 1, 2})
    EXPECT_EQ(Build(Large(18 << 20, seed)), "miss") << seed;
  EXPECT_EQ(Build(Large(18 << 20, 2)), "hit");
}

}  // namespace
}  // namespace cujit::testing
