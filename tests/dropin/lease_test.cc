// A compile that the daemon cannot run is leased to the drop-in, and is still cached.

#include <csignal>
#include <list>

#include "tests/dropin/programs.h"

namespace cujit::testing {
namespace {

// The daemon is told of the program's NVRTC by a path that it cannot load, as from another
// container.
class LackingTheBuild : public Programs {
 protected:
  LackingTheBuild() : Programs({.toolkits = {}}) {
    environment.push_back("CUJIT_ADDRESS=unix:" + daemon.socket());
    files.Write("inc/value.h", Numbered(1));
    files.Write("t.cu", "#include <value.h>\n");
  }

  void SetUp() override {
    const Outcome trial = Execute(Contained({"true"}));
    if (trial.status != 0) GTEST_SKIP() << "no mount namespace can be made here: " << trial.err;
  }

  Command Contained(const Words& program) const {
    Command command = Served(program, {"--nvrtc", PinnedToolkit() + "/lib/libnvrtc.so.13"});
    command.arguments.insert(command.arguments.begin(),
                             {"unshare", "--mount", "--map-current-user"});
    return command;
  }

  void ExpectServed(const Words& program) const {
    ExpectSame(Execute(Contained(program)), program, /*messages=*/0);
  }

  const Words with_header = Caller({"flag=-Ifirst", "flag=-Iinc", "compile=t.cu"});
};

TEST_F(LackingTheBuild, ItsCompilesAreCachedWithTheirExactHeaders) {
  ExpectServed(with_header);
  ExpectServed(with_header);
  EXPECT_EQ(daemon.Stats().hits(), 1);
  files.Write("inc/value.h", Numbered(2));
  ExpectServed(with_header);
  files.Write("first/value.h", Numbered(3));
  ExpectServed(with_header);
  files.Write("first/value.h", "#error wrong\n");
  ExpectServed(with_header);
  ExpectServed(with_header);
  EXPECT_EQ(daemon.Stats().leases().handed_in(), 4);
  EXPECT_EQ(daemon.Stats().workers().started(), 0);
  EXPECT_EQ(Fallbacks(), "");
}

TEST_F(LackingTheBuild, EightProgramsOfEightThreadsCompileOnce) {
  const Words program = Caller({"flag=-Iinc", "threads=t.cu"});
  std::list<Child> copies;
  for (int i = 0; i < 8; ++i) copies.emplace_back(Contained(program));
  for (Child& copy : copies) ExpectSame(copy.Wait(), program, /*messages=*/0);
  EXPECT_EQ(daemon.Stats().compiles(), 1);
}

TEST_F(LackingTheBuild, TheProgramNoticesNoChildAndKeepsNoDescriptor) {
  const Outcome outcome = Execute(Contained({Pinned("python"), "-c", R"(
import ctypes, os, signal
signal.signal(signal.SIGCHLD, lambda *_: print("SIGCHLD"))
nvrtc, program = ctypes.CDLL("libnvrtc.so.13"), ctypes.c_void_p()
counts = set()
for number in range(3):
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"// %d" % number, None, 0, None, None)
    assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
    counts.add(len(os.listdir("/proc/self/fd")))
try:
    os.wait()
except ChildProcessError:
    print("no child", len(counts))
)"}));
  EXPECT_EQ(outcome.out, "no child 1\n") << outcome.err;
  EXPECT_EQ(daemon.Stats().leases().handed_in(), 3);
}

TEST_F(LackingTheBuild, AProgramThatIsKilledTakesItsWorkerWithIt) {
  files.Write("endless.cu", Runaway());
  Child program(Contained(Caller({"compile=endless.cu"})));
  std::vector<pid_t> workers;
  ASSERT_TRUE(Eventually([&] {
    for (const pid_t keeper : ChildrenOf(program.pid())) workers = ChildrenOf(keeper);
    return !workers.empty() && daemon.Stats().leases().granted() == 1;
  }));
  kill(program.pid(), SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !IsAlive(workers[0]); }));
  EXPECT_TRUE(daemon.Reaches([](const v1::WorkerStats& now) { return now.waiting() == 0; }));
}

TEST_F(LackingTheBuild, CompilesThatAWorkerGivesUpDoNotEndLeasing) {
  files.Write("refused.cu", "#if __has_include(\"/dev/zero\")\n#endif\n");
  Words steps(5, "compile=refused.cu");
  steps.emplace_back("compile=k.cu");
  const Outcome outcome = Execute(Contained(Caller(steps)));
  EXPECT_EQ(outcome.out, Execute(Plain(Caller(steps))).out);
  EXPECT_EQ(daemon.Stats().leases().granted(), 6);
  EXPECT_EQ(daemon.Stats().leases().handed_in(), 1);
}

TEST_F(LackingTheBuild, WithAWorkerThatCannotRunTheProgramCompilesByItself) {
  Words program = with_header;
  program.insert(program.begin(), {"env", "CUJIT_WORKER=/bin/false"});
  ExpectServed(program);
  EXPECT_EQ(Fallbacks(), "no_toolkit: 1");
  EXPECT_EQ(daemon.Stats().store().entries(), 0);
}

}  // namespace
}  // namespace cujit::testing
