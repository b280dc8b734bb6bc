// Whatever the daemon cannot do, or does not, the program's own NVRTC does.

#include <csignal>
#include <filesystem>

#include "tests/dropin/programs.h"
#include "tests/support/stream.h"

namespace cujit::testing {
namespace {

class Fallback : public Programs {
 protected:
  Fallback() : Programs({.flags = {"--workers=1", "--client-timeout=10m"}}) {
    environment.push_back("CUJIT_ADDRESS=unix:" + daemon.socket());
    files.Write("other.cu", Numbered(1));
  }

  // Its drop-in then takes no lease.
  static Words WithoutAWorker(Words program) {
    program.insert(program.begin(), {"env", "-u", "CUJIT_WORKER"});
    return program;
  }

  // It has the only worker until it is finished.
  Stream HoldTheWorker() const {
    return {daemon.socket(), Request({"#include \"/held.h\"\n"}), {{"/held.h", ""}}};
  }
};

TEST_F(Fallback, WhatTheDaemonCannotServeExactlyGoesToTheRealLibraryInSilence) {
  EXPECT_TRUE(Contains(ExpectSame(Caller({"flag=--oops", "compile=k.cu"})), "--oops"));
  EXPECT_EQ(Fallbacks(), "compile_failed: 1");

  EXPECT_EQ(Execute(Served(Caller({"flag=--time=times.csv", "compile=k.cu"}))).status, 0);
  EXPECT_TRUE(Contains(Slurp(files / "times.csv"), "default_program"));
  ExpectSame(Caller({"flag=--optix-ir", "compile=k.cu"}));
  ExpectSame(Caller({"flag=--use-pch=none.pch", "compile=k.cu"}));
  ExpectSame(Caller({"undocumented=k.cu"}));
  ExpectSame(Caller({"twice=k.cu"}));
  environment.emplace_back("NV_NVVM_VERSION=nvvm-latest");
  ExpectSame(Caller({"flag=-arch=sm_90", "compile=k.cu"}));
  const v1::Fallbacks counts = daemon.Stats().fallbacks();
  EXPECT_EQ(counts.flags(), 3);
  EXPECT_EQ(counts.unusual_call(), 2);
  EXPECT_EQ(counts.undocumented(), 1);
  EXPECT_EQ(daemon.Stats().undocumented_calls().at("__nvrtcCPEx"), 1);
  EXPECT_EQ(counts.environment(), 1);
}

TEST_F(Fallback, ACompileErrorNeedsNone) {
  files.Write("bad.cu", "__global__ void f() { oops; }");
  files.Write("unlinked.cu", kCaller);  // It is the assembler that rejects this.
  const Words program =
      Caller({"flag=-arch=sm_90", "expression=apply", "compile=bad.cu", "compile=unlinked.cu"});
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Contains(ExpectSame(program), "\"oops\" is undefined"));
  EXPECT_EQ(Fallbacks(), "");
  EXPECT_EQ(daemon.Stats().compiles(), 2);
  ExpectSame(Caller({"twice=bad.cu"}));
}

TEST_F(Fallback, AnAbsentDaemonIsMentionedOnceAndTriedAgain) {
  daemon.Stop(SIGTERM);
  const Words program = Caller(
      {"facts", "compile=k.cu", "compile=k.cu", "say=ready", "await=go", "compile=other.cu"});
  Child child(Served(program));
  ASSERT_TRUE(Appears("ready"));
  daemon.Start();
  files.Write("go", "");
  const Outcome outcome = child.Wait();
  ExpectSame(outcome, program, /*messages=*/1);
  EXPECT_TRUE(Contains(outcome.err, "is not running"));
  EXPECT_EQ(daemon.Stats().compiles(), 1);
  EXPECT_EQ(Fallbacks(), "daemon_absent: 2");
}

TEST_F(Fallback, ARestartBetweenCompilesCostsNothing) {
  const Words program = Caller({"compile=k.cu", "say=ready", "await=go", "compile=k.cu"});
  Child child(Served(program));
  ASSERT_TRUE(Appears("ready"));
  daemon.Restart();
  files.Write("go", "");
  ExpectSame(child.Wait(), program, /*messages=*/0);
  EXPECT_EQ(daemon.Stats().hits(), 1);
}

TEST_F(Fallback, ADaemonKilledInMidCompileIsDoneWithout) {
  environment.emplace_back("CUJIT_QUEUE_MS=0");
  Stream held = HoldTheWorker();
  ASSERT_TRUE(held.AwaitQuestion());
  Child child(Served(Caller({"compile=k.cu"})));
  ASSERT_TRUE(
      daemon.Reaches([](const v1::WorkerStats& workers) { return workers.waiting() == 2; }));
  daemon.Stop(SIGKILL);
  ExpectSame(child.Wait(), Caller({"compile=k.cu"}), /*messages=*/1);
}

TEST_F(Fallback, AFrozenDaemonIsLeftAloneForAWhileAndThenTriedAgain) {
  kill(daemon.pid(), SIGSTOP);
  const Words program = {Pinned("python"), "-c", R"(
import ctypes, os, time
nvrtc, program = ctypes.CDLL("libnvrtc.so.13"), ctypes.c_void_p()
while not os.path.exists("enough"):
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"", None, 0, None, None)
    assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
    open("compiled", "w").close()
    time.sleep(0.2)
)"};
  Child child(Served(program));
  const bool went_on = Appears("compiled");
  kill(daemon.pid(), SIGCONT);
  ASSERT_TRUE(went_on) << child.Errors();
  EXPECT_TRUE(Eventually([&] { return daemon.Stats().fallbacks().daemon_frozen() > 1; }));
  files.Write("enough", "");
  const Outcome outcome = child.Wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "cujit: compiling in this process for now: the daemon at " +
                             daemon.local_socket() + " does not answer\n");
}

TEST_F(Fallback, ABusyDaemonIsNotWaitedForButALongCompileIs) {
  Stream held = HoldTheWorker();
  ASSERT_TRUE(held.AwaitQuestion());
  ExpectSame(Caller({"flag=-DLEASED", "compile=k.cu"}));
  ExpectSame(Caller({"flag=-DLEASED", "compile=k.cu"}));
  EXPECT_EQ(daemon.Stats().leases().handed_in(), 1);
  EXPECT_EQ(daemon.Stats().hits(), 1);
  ExpectSame(WithoutAWorker(Caller({"compile=k.cu"})), /*messages=*/1);
  EXPECT_EQ(Fallbacks(), "overloaded: 1");
  EXPECT_TRUE(Succeeds(held.Finish()));

  // Its job stands still for as long as two other programs take to give up on the worker.
  ASSERT_EQ(Execute(Served(Caller({"compile=other.cu"}))).err, "");
  const pid_t worker = ChildrenOf(daemon.pid()).at(0);
  kill(worker, SIGSTOP);
  Child patient(Served(Caller({"compile=k.cu"})));
  ASSERT_TRUE(daemon.Reaches([](const v1::WorkerStats& workers) { return workers.busy() == 1; }));
  Execute(Served(Caller({"flag=-DA", "compile=k.cu", "flag=-DB", "compile=k.cu"})));
  kill(worker, SIGCONT);
  ExpectSame(patient.Wait(), Caller({"compile=k.cu"}), /*messages=*/0);
  EXPECT_EQ(daemon.Stats().leases().handed_in(), 3);
}

TEST_F(Fallback, ASuspendedProgramDoesNotHoldUpAnotherThatWantsTheSameKernel) {
  files.Write("t.cu", "#include \"k.cu\"\n");
  v1::CompileRequest request;
  request.add_inputs()->set_data(Slurp(files / "t.cu"));
  request.mutable_verbatim();
  Stream suspended(daemon.socket(), request, {{"k.cu", kSaxpy}});
  ASSERT_TRUE(suspended.AwaitQuestion());
  const Outcome outcome = Execute(Served(WithoutAWorker(Caller({"compile=t.cu"}))));
  ExpectSame(outcome, Caller({"compile=t.cu"}), /*messages=*/1);
  EXPECT_TRUE(Contains(outcome.err, "has stalled"));
  ExpectSame(Caller({"compile=t.cu"}));
  EXPECT_TRUE(Succeeds(suspended.Finish()));
}

// From another mount namespace, the daemon may neither read the client's files nor load its NVRTC.
TEST_F(Fallback, InAnotherMountNamespaceItsOwnHeadersAreUsedAndAnUnknownNvrtcIsNot) {
  const auto unshared = [&](Command command) {
    command.arguments.insert(command.arguments.begin(),
                             {"unshare", "--mount", "--map-current-user", "--keep-caps", "sh", "-c",
                              "mount --bind inside inc && exec \"$@\"", "sh"});
    return Execute(command);
  };
  files.Write("inc/value.h", "#error outside\n");
  files.Write("inside/value.h", Numbered(7));
  files.Write("t.cu", "#include <value.h>\n");
  const Words program = Caller({"flag=-I" + files / "inc", "compile=t.cu"});
  const Outcome plain = unshared(Plain(program));
  if (plain.out.empty()) GTEST_SKIP() << "no mount namespace can be made here: " << plain.err;
  EXPECT_EQ(plain.status, 0);
  EXPECT_EQ(unshared(Served(program)).out, plain.out);
  EXPECT_EQ(unshared(daemon.Cli({"compile", "t.cu", "-Iinc", "--arch", "sm_90"})).status, 0);
  EXPECT_EQ(daemon.Stats().misses(), 2);

  const Outcome lacking = unshared(Served(
      WithoutAWorker(program), {"--nvrtc", OtherToolkit("conda-13.0.48/lib/libnvrtc.so.13")}));
  EXPECT_EQ(lacking.status, 0);
  EXPECT_TRUE(Contains(lacking.err, "the daemon lacks the NVRTC at"));
  EXPECT_EQ(Fallbacks(), "no_toolkit: 1");
}

}  // namespace
}  // namespace cujit::testing
