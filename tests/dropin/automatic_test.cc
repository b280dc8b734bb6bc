// The daemon that a client starts looks after itself.

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <list>

#include "tests/dropin/programs.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

class Automatic : public ::testing::Test {
 protected:
  using Words = std::vector<std::string>;

  Automatic() {
    files.Write("k.cu", kSaxpy);
    files.Write("other.cu", Numbered(1));
  }
  ~Automatic() override { Execute(Cli({"stop"})); }

  Command Cli(Words words) const {
    words.insert(words.begin(), Runfile("deploy/bin/cujit"));
    return {.arguments = words,
            .environment = {"CUJIT_DIR=" + folder, "CUJIT_NO_SEARCH=1", "CUJIT_DRIVER=none",
                            "CUDA_HOME=" + PinnedToolkit(), "TMPDIR=" + files.path()},
            .folder = files.path()};
  }
  Command Compile(const std::string& source = "k.cu") const {
    return Cli({"compile", source, "--arch", "sm_90"});
  }
  v1::GetStatsResponse Stats() const {
    return Client({.dir = folder, .start_daemon = false})
        .GetStats()
        .value_or(v1::GetStatsResponse());
  }
  pid_t Start() const {
    EXPECT_EQ(Execute(Cli({"start"})).status, 0);
    const pid_t pid = Stats().daemon().pid();
    CHECK_GT(pid, 0);  // A signal for 0 would go to the whole process group.
    return pid;
  }
  static bool Leaves(pid_t pid) {
    return Eventually([&] { return !IsAlive(pid); });
  }

  const Scratch files;
  const std::string folder = files / "daemon";
};

TEST_F(Automatic, TakesNoBindingOrSoftLimitFromItsStarter) {
  Command command = Compile();
  command.arguments.insert(
      command.arguments.begin(),
      {"bash", "-c", "ulimit -S -s 1048576 -f 100 -t 100 && exec taskset -c $0 \"$@\"",
       absl::StrCat(sched_getcpu())});
  ASSERT_EQ(Execute(command).status, 0);
  const pid_t pid = Stats().daemon().pid();
  cpu_set_t ours;
  cpu_set_t its;
  ASSERT_EQ(sched_getaffinity(0, sizeof ours, &ours), 0);
  ASSERT_EQ(sched_getaffinity(pid, sizeof its, &its), 0);
  EXPECT_GE(CPU_COUNT(&its), CPU_COUNT(&ours));
  rlimit limit{};
  for (const auto resource : {RLIMIT_FSIZE, RLIMIT_CPU}) {
    ASSERT_EQ(prlimit(pid, resource, nullptr, &limit), 0);
    EXPECT_EQ(limit.rlim_cur, limit.rlim_max);
  }
  ASSERT_EQ(prlimit(pid, RLIMIT_STACK, nullptr, &limit), 0);
  EXPECT_EQ(limit.rlim_cur, 8 << 20);
  EXPECT_EQ(Slurp(absl::StrCat("/proc/", pid, "/cgroup")), Slurp("/proc/self/cgroup"));
}

TEST_F(Automatic, LeavesWhenOneOfItsFilesGoes) {
  for (const char* name : {"/grpc.sock", "/local.sock", "/cujitd.lock", ""}) {
    const pid_t pid = Start();
    fs::remove_all(folder + name);
    EXPECT_EQ(Execute(Compile()).status, 0) << name;
    EXPECT_TRUE(Leaves(pid)) << name;
  }
}

TEST_F(Automatic, MakesWayWhenItsInstallationGoes) {
  fs::create_directory(files / "old");
  for (const std::string part : {"bin", "libexec"})
    fs::copy(Runfile("deploy/" + part), files / ("old/" + part), fs::copy_options::recursive);
  Command start = Cli({"start"});
  start.arguments[0] = files / "old/bin/cujit";
  ASSERT_EQ(Execute(start).status, 0);
  const pid_t pid = Stats().daemon().pid();
  fs::remove_all(files / "old");
  const Outcome outcome = Execute(Compile());
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(Leaves(pid));
}

TEST_F(Automatic, AJobGetsOneBackWhenItIsKilledOrItsFolderIsCleaned) {
  const std::vector<std::function<void()>> losses = {
      [&] {
        const pid_t pid = Stats().daemon().pid();
        ASSERT_GT(pid, 0);
        kill(pid, SIGKILL);
        ASSERT_TRUE(Leaves(pid));
      },
      [&] {
        const pid_t pid = Stats().daemon().pid();
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
          EXPECT_FALSE(entry.is_symlink()) << entry.path();
        fs::remove_all(folder);
        ASSERT_TRUE(Leaves(pid));
      }};
  for (const auto& lose : losses) {
    for (const char* option : {"--summary", "--record=saved"}) {
      Child job(Cli({"run", "--summary", option, "--", "sh", "-c",
                     "$0 compile=k.cu say=ready await=go compile=other.cu && $0 compile=other.cu",
                     Runfile("tests/dropin/caller")}));
      ASSERT_TRUE(Eventually([&] { return fs::exists(files / "ready"); }));
      lose();
      files.Write("go", "");
      const Outcome outcome = job.Wait();
      EXPECT_EQ(outcome.status, 0);
      EXPECT_TRUE(Contains(outcome.err, " 0 compiled locally;"));
      // So the program has been told of no trouble before it.
      EXPECT_LT(outcome.err.find(" compiled locally;"), outcome.err.find('\n')) << outcome.err;
      EXPECT_EQ(Stats().requests(), 2);
      for (const char* name : {"ready", "go"}) fs::remove(files / name);
    }
  }
}

TEST_F(Automatic, NoCommandWaitsForEverForAFrozenOne) {
  const pid_t pid = Start();
  kill(pid, SIGSTOP);
  Command local = Compile();
  local.environment.push_back("CUJIT_ADDRESS=local:" + folder + "/local.sock");
  std::list<Child> commands;
  for (const Command& command : {Compile(), local, Cli({"stats"}), Cli({"stop"})})
    commands.emplace_back(command);
  for (Child& command : commands) {
    const Outcome outcome = command.Wait();
    EXPECT_EQ(outcome.status, 3);
    EXPECT_TRUE(Contains(outcome.err, absl::StrCat("kill -CONT ", pid)));
  }
  kill(pid, SIGCONT);
}

TEST_F(Automatic, AClientThatFrozeWhileStartingOneHoldsUpNoOther) {
  const UniqueFd lock(open(files.Write("daemon/start.lock", "").c_str(), O_RDWR | O_CLOEXEC));
  ASSERT_EQ(flock(lock.get(), LOCK_EX), 0);
  EXPECT_NE(Start(), 0);
}

TEST_F(Automatic, InAHomeWithNoLocksItUsesTheTemporaryFolder) {
  const auto run = [&](const std::string& name) {
    Command command = Cli({name});
    command.environment[0] = "HOME=" + files / "no-locks";
    command.environment.push_back("LD_PRELOAD=" + GetEnv("LD_PRELOAD") + ":" +
                                  Runfile("tests/dropin/no_locks.so"));
    return Execute(command);
  };
  const Outcome started = run("start");
  EXPECT_TRUE(Contains(started.out, files / absl::StrCat("cujit-", geteuid()))) << started.err;
  EXPECT_EQ(run("stop").status, 0);
}

}  // namespace
}  // namespace cujit::testing
