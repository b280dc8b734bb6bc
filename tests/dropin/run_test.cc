// `cujit run` and `cujit warm`.

#include <csignal>
#include <filesystem>
#include <fstream>
#include <list>

#include "absl/strings/str_split.h"
#include "tests/dropin/programs.h"
#include "tests/network/network.h"
#include "tests/support/terminal.h"

namespace cujit::testing {
namespace {

class Running : public Programs {
 protected:
  Running() : Programs({.flags = {"--listen=127.0.0.1:0"}}) {
    environment.push_back("CUDA_HOME=" + PinnedToolkit());
    files.Write("inc/value.h",
                "#if __CUDA_ARCH__ > 800\n#define VALUE 9\n#else\n#define VALUE 8\n#endif\n");
    files.Write("t.cu", "#include <value.h>\n__global__ void put(int* x) { *x = VALUE; }\n");
  }

  const Words program =
      Caller({"flag=-Iinc", "flag=-arch=sm_80", "compile=t.cu", "compile=k.cu", "compile=t.cu"});
};

TEST_F(Running, TheCommandsWordsExitStatusAndSignalsArePassedOn) {
  for (const Words& options : {Words{}, Words{"--summary"}}) {
    const Outcome ended = Execute(
        Served({"sh", "-c", "echo \"$@\"; exit 7", "sh", "--help", "--", "[a,b]", ""}, options));
    EXPECT_EQ(ended.status, 7);
    EXPECT_EQ(ended.out, "--help -- [a,b] \n");
    EXPECT_EQ(Execute(Served({"sh", "-c", "kill -USR1 $$"}, options)).status, 128 + SIGUSR1);
    EXPECT_EQ(Execute(Served({"no-such-program"}, options)).status, 127);

    std::filesystem::remove(files / "ready");
    Child child(Served(
        {"sh", "-c", "trap 'exit 9' TERM; touch ready; while :; do sleep 0.01; done"}, options));
    ASSERT_TRUE(Appears("ready"));
    kill(child.pid(), SIGTERM);
    EXPECT_EQ(child.Wait().status, 9);
  }
  EXPECT_EQ(daemon.Run({"run"}).status, 2);
  EXPECT_EQ(daemon.Run({"run", "--nvrtc", "k.cu", "true"}).status, 2);
}

// With --summary, `cujit run` stays as the command's parent. Without, it becomes the command.
class RunningEitherWay : public Running, public ::testing::WithParamInterface<bool> {
 protected:
  // The `launcher` is given `cujit run -- COMMAND` as its last words.
  Command Run(const Words& command, const Words& launcher = {}) const {
    Command run = Served(command, GetParam() ? Words{"--summary"} : Words{});
    run.arguments.insert(run.arguments.begin(), launcher.begin(), launcher.end());
    return run;
  }

  // Writes its pid to `ready`, and waits. It exits with 9 on a hang-up.
  const Words waits = {"sh", "-c",
                       "trap 'exit 9' HUP; echo $$ >pid; mv pid ready; "
                       "for i in $(seq 6000); do sleep 0.01; done"};
};
INSTANTIATE_TEST_SUITE_P(Summary, RunningEitherWay, ::testing::Bool());

TEST_P(RunningEitherWay, AScriptNeedsNoFirstLine) {
  std::filesystem::permissions(files.Write("job", "exit 7\n"), std::filesystem::perms::owner_all);
  EXPECT_EQ(Execute(Run({"./job"})).status, 7);
}

TEST_P(RunningEitherWay, TheCommandDiesWithIt) {
  const Child child(Run(waits));
  ASSERT_TRUE(Appears("ready"));
  kill(child.pid(), SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !IsAlive(std::stoi(Slurp(files / "ready"))); }));
}

TEST_P(RunningEitherWay, AHangUpReachesTheCommandOfASession) {
  OnATerminal session(Run(waits, {"/bin/sh", "-c", "exec setsid --wait --ctty \"$@\" <&2", "sh"}));
  ASSERT_TRUE(Appears("ready"));
  session.HangUp();
  EXPECT_EQ(session.child().Wait().status, 9);
}

TEST_P(RunningEitherWay, IgnoredSignalsAndAnAlarmAreInherited) {
  const auto after = [](const std::string& line) {
    return Words{Pinned("python"), "-c",
                 "import os, signal, sys; " + line + "; os.execvp(sys.argv[1], sys.argv[1:])"};
  };
  const Words ignoring = after("signal.signal(signal.SIGCHLD, signal.SIG_IGN)");
  const Words says = {"grep", "^Sig[BI]", "/proc/self/status"};
  Words plain = ignoring;
  plain.insert(plain.end(), says.begin(), says.end());
  ExpectSame(Execute(Run(says, ignoring)), plain, /*messages=*/GetParam() ? 2 : 0);
  EXPECT_EQ(Execute(Run({"sleep", "60"}, after("signal.alarm(1)"))).status, 128 + SIGALRM);
}

TEST_F(Running, WithNoRoomForItsLogTheCommandIsStillServed) {
  environment.insert(environment.end(),
                     {"CUJIT_ADDRESS=local:" + daemon.local_socket(), "TMPDIR=" + files / "k.cu",
                      "CUJIT_DIR=" + files / "k.cu"});
  const auto run = [&](const Words& options) {
    Command command = Served(program, options);
    command.environment = environment;  // Without the daemon's own CUJIT_DIR.
    return Execute(command);
  };
  const Outcome outcome = run({"--summary"});
  ExpectSame(outcome, program, /*messages=*/1);
  EXPECT_TRUE(Contains(outcome.err, "running without a summary or trace: "));
  EXPECT_EQ(daemon.Stats().requests(), 3);
  EXPECT_EQ(run({"--record", "saved"}).out, "");
}

TEST_F(Running, TheSummaryCountsEveryProcess) {
  const Outcome outcome =
      Execute(Served(Caller({"compile=k.cu", "fork=2", "compile=k.cu"}), {"--summary"}));
  EXPECT_TRUE(outcome.err.starts_with("cujit: 1 compiled, 3 hits, 0 joined, 0 compiled locally; "))
      << outcome.err;
}

TEST_F(Running, PrintedSettingsDoTheSameInAJobScript) {
  const Outcome printed = Execute(Served(program, {"--print-env"}));
  EXPECT_EQ(daemon.Stats().requests(), 0);
  Command job = Plain(program);
  job.environment = absl::StrSplit(printed.out, '\n', absl::SkipEmpty());
  ExpectSame(Execute(job), program, /*messages=*/0);
  EXPECT_EQ(daemon.Stats().requests(), 3);
}

TEST_F(Running, OnlyAndSkipChooseTheTools) {
  for (const auto& [options, requests] :
       {std::pair(Words{"--skip", "nvrtc"}, 0), std::pair(Words{"--only=nvvm,nvJitLink"}, 0),
        std::pair(Words{"--skip", "nvrtc,nvvm,nvjitlink"}, 0),
        std::pair(Words{"--only", "nvrtc"}, 3), std::pair(Words{"--skip=nvvm"}, 6)}) {
    ExpectSame(Execute(Served(program, options)), program, /*messages=*/0);
    EXPECT_EQ(daemon.Stats().requests(), requests) << options.back();
  }
  EXPECT_EQ(Fallbacks(), "");
  const Outcome unknown = Execute(Served(program, {"--only", "nvrct"}));
  EXPECT_EQ(unknown.status, 2);
  EXPECT_TRUE(Contains(unknown.err, "nvrct"));
  EXPECT_EQ(Execute(Served(program, {"--only=nvrtc", "--skip=nvvm"})).status, 2);
}

TEST_F(Running, TheDriversCacheIsInTheDaemonsFolderUnlessTheUserHasPlacedIt) {
  const Words say = {"sh", "-c", "echo \"${CUDA_CACHE_PATH-unset}\""};
  EXPECT_EQ(Execute(Served(say)).out, daemon.dir() + "/driver-cache\n");
  environment = {"CUDA_CACHE_PATH=/mine"};
  EXPECT_EQ(Execute(Served(say)).out, "/mine\n");
  environment = {"CUJIT_ADDRESS=" + TcpAddress(daemon.Log())};
  EXPECT_EQ(Execute(Served(say)).out, "unset\n");
}

TEST_F(Running, ItStartsADaemonThatStaysWhileTheProgramLives) {
  Command command = Served(Caller({"say=ready", "await=go", "compile=k.cu"}));
  const Words own = {"CUJIT_DIR=" + files / "own", "CUJIT_IDLE_TIMEOUT=1s", "CUJIT_NO_SEARCH=1"};
  command.environment = own;
  Child child(command);
  ASSERT_TRUE(Appears("ready"));
  // Meanwhile a second daemon, with no program, comes and goes.
  Execute({.arguments = {Runfile("deploy/bin/cujitd"), "--dir", files / "second",
                         "--idle-timeout=2s"}});
  files.Write("go", "");
  EXPECT_EQ(child.Wait().err, "");
  EXPECT_TRUE(Eventually([&] { return FileStamp::Of(files / "own/local.sock").inode == 0; }));
}

TEST_F(Running, ADaemonOnAnotherHostSeesOnlyTheIncludeFolders) {
  environment.push_back("CUJIT_ADDRESS=" + TcpAddress(daemon.Log()));
  ExpectSame(program);
  EXPECT_EQ(daemon.Stats().compiles(), 2);
  EXPECT_EQ(daemon.Stats().hits(), 1);

  Command from_below = Served(Caller({"name=../../t.cu", "flag=-I..", "compile=../../t.cu"}));
  from_below.folder = std::filesystem::path(files.Write("inc/below/empty", "")).parent_path();
  EXPECT_EQ(Execute(from_below).err, "");
  EXPECT_EQ(daemon.Stats().compiles(), 3);

  const Scratch elsewhere;
  files.Write("outside.cu", "#if __has_include(\"" + elsewhere.Write("secret.h", "") +
                                "\")\n__device__ int found;\n#endif\n");
  ExpectSame(Caller({"compile=outside.cu"}), /*messages=*/1);
  EXPECT_EQ(Fallbacks(), "refused_path: 1");
  Command compile = daemon.Cli({"compile", "outside.cu", "--arch", "sm_90"});
  compile.environment = environment;
  EXPECT_TRUE(Contains(Execute(compile).err, "secret.h, which the client refuses"));

  kill(daemon.pid(), SIGSTOP);
  ExpectSame(program, /*messages=*/1);
  kill(daemon.pid(), SIGCONT);
}

TEST_F(Running, AWarmedRecordingLeavesTheFirstRunNothingToCompile) {
  ExpectSame(Execute(Served(program, {"--record", "saved"})), program, /*messages=*/0);
  EXPECT_EQ(daemon.Run({"warm", "saved"}).out, "0 compiled, 2 already cached, 0 failed\n");

  // As on another machine: nothing cached, and the headers not there.
  ASSERT_TRUE(daemon.client().Clear().ok());
  std::filesystem::rename(files / "inc", files / "away");
  EXPECT_EQ(daemon.Run({"warm", "saved", "--arch", "sm_80", "9.0"}).out,
            "4 compiled, 0 already cached, 0 failed\n");
  std::filesystem::rename(files / "away", files / "inc");
  uint64_t compiles = daemon.Stats().compiles();
  ExpectSame(program);
  ExpectSame(Caller({"flag=-Iinc", "flag=-arch=sm_90", "compile=t.cu"}));
  EXPECT_EQ(daemon.Stats().compiles(), compiles);

  // As after an upgrade: other headers, and another NVRTC.
  files.Write("inc/value.h", "#define VALUE 10\n");
  EXPECT_EQ(daemon.Run({"warm", "saved", "--toolkit", OtherToolkit("conda-13.0.48")}).status, 0);
  compiles = daemon.Stats().compiles();
  EXPECT_EQ(Execute(Served(program, {"--nvrtc", OtherToolkit("conda-13.0.48/lib/libnvrtc.so.13")}))
                .status,
            0);
  EXPECT_EQ(daemon.Stats().compiles(), compiles);
}

TEST_F(Running, WarmingSaysWhatItCouldNotDo) {
  ASSERT_EQ(Execute(Served(Caller({"flag=-Iinc", "compile=t.cu"}), {"--record", "saved"})).status,
            0);
  const Outcome untargeted = daemon.Run({"warm", "saved", "--arch", "sm_80", "sm_90"});
  EXPECT_EQ(untargeted.out, "0 compiled, 1 already cached, 0 failed\n");
  EXPECT_TRUE(Contains(untargeted.err, "--arch does not apply to 1 "));

  files.Write("inc/value.h", "#error no longer\n");
  const Outcome broken = daemon.Run({"warm", "saved"});
  EXPECT_EQ(broken.status, 1);
  EXPECT_TRUE(Contains(broken.err, "no longer"));
}

TEST_F(Running, AnInstallationAndAnNvrtcMayHaveASpaceInTheirPaths) {
  namespace fs = std::filesystem;
  fs::create_directory(files / "a b");
  for (const std::string part : {"bin", "libexec"})
    fs::copy(Runfile("deploy/" + part), files / ("a b/" + part), fs::copy_options::recursive);
  fs::create_directory_symlink(OtherToolkit("conda-13.0.48/lib"), files / "c d");
  environment.push_back("TMPDIR=" + files.path());
  files.Write("build.cu", "static_assert(__CUDACC_VER_BUILD__ == 48);");
  Command command = Served(Caller({"compile=build.cu"}), {"--nvrtc", files / "c d/libnvrtc.so.13"});
  command.arguments[0] = files / "a b/bin/cujit";
  const Outcome outcome = Execute(command);
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(daemon.Stats().compiles(), 1);
}

TEST_F(Running, RanksRecordIntoOneFile) {
  std::list<Child> ranks;
  for (int rank = 0; rank < 3; ++rank) {
    files.Write(absl::StrCat(rank, "/value.h"), absl::StrCat("#define VALUE ", rank, "\n"));
    ranks.emplace_back(Served(Caller({absl::StrCat("say=up", rank), "await=go", "compile=k.cu",
                                      absl::StrCat("flag=-I", rank), "compile=t.cu"}),
                              {"--record", "saved"}));
    ASSERT_TRUE(Appears(absl::StrCat("up", rank)));
  }
  // As a rank leaves it that is killed while it writes.
  std::ofstream(files / "saved", std::ios::app) << "half an item";
  files.Write("go", "");
  for (Child& rank : ranks) EXPECT_EQ(rank.Wait().err, "");
  ASSERT_TRUE(daemon.client().Clear().ok());
  for (const char* folder : {"0", "1", "2"}) std::filesystem::remove_all(files / folder);
  EXPECT_EQ(daemon.Run({"warm", "saved"}).out, "4 compiled, 0 already cached, 0 failed\n");
}

TEST_F(Running, ARecordingOfNothingSaysSoAndDoesNotWarm) {
  ASSERT_EQ(Execute(Served(program, {"--record", "saved"})).err, "");
  const Outcome run = Execute(Served({"true"}, {"--record", "saved"}));
  EXPECT_EQ(run.status, 0);
  EXPECT_TRUE(Contains(run.err, "nothing was recorded in saved"));
  const Outcome warm = daemon.Run({"warm", "saved"});
  EXPECT_EQ(warm.status, 1);
  EXPECT_TRUE(Contains(warm.err, "saved: nothing was recorded"));
}

TEST_F(Running, TheSummaryAndTheRecordingHaveCujitsOwnClients) {
  const Words compile = daemon.Cli({"compile", "t.cu", "-Iinc", "--arch", "sm_90"}).arguments;
  const Outcome outcome = Execute(Served(compile, {"--summary", "--record", "saved"}));
  EXPECT_TRUE(outcome.err.starts_with("cujit: 1 compiled, 0 hits, ")) << outcome.err;
  ASSERT_TRUE(daemon.client().Clear().ok());
  std::filesystem::rename(files / "inc", files / "away");
  EXPECT_EQ(daemon.Run({"warm", "saved", "--arch", "sm_80,sm_90"}).out,
            "2 compiled, 0 already cached, 0 failed\n");
  std::filesystem::rename(files / "away", files / "inc");
  EXPECT_TRUE(
      Execute(Served(compile, {"--summary"})).err.starts_with("cujit: 0 compiled, 1 hits, "));
}

TEST_F(Running, ARecordingOfFormat1Opens) {
  const std::string golden = Slurp(Runfile("tests/dropin/recording-1.bin"));
  files.Write("golden", golden);
  EXPECT_EQ(daemon.Run({"warm", "golden"}).out, "2 compiled, 0 already cached, 0 failed\n");

  files.Write("cut", golden.substr(0, golden.size() - 5));
  const Outcome cut = daemon.Run({"warm", "cut"});
  EXPECT_EQ(cut.status, 1);
  EXPECT_TRUE(Contains(cut.out, "1 already cached, 0 failed\nthe recording is cut short"));
  EXPECT_TRUE(Contains(daemon.Run({"warm", "k.cu"}).err, "k.cu: it is not a recording"));
  EXPECT_TRUE(Contains(daemon.Run({"warm", "golden", "--arch", "sm_61"}).err,
                       "invalid value for --gpu-architecture"));
  EXPECT_EQ(daemon.Run({"warm", "golden", "--arch", "hopper"}).status, 2);
  EXPECT_EQ(Execute(Served({"true"}, {"--record", "k.cu"})).status, 2);
  EXPECT_EQ(Slurp(files / "k.cu"), kSaxpy);
}

}  // namespace
}  // namespace cujit::testing
