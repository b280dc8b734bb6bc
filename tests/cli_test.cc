// The cujit command, as a user runs it.

#include <csignal>
#include <filesystem>
#include <list>

#include "absl/strings/str_replace.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"
#include "tests/support/terminal.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

google::protobuf::Value Field(const Outcome& outcome, const std::string& name) {
  google::protobuf::Struct json;
  EXPECT_TRUE(google::protobuf::json::JsonStringToMessage(outcome.out, &json).ok())
      << outcome.out << outcome.err;
  EXPECT_TRUE(json.fields().contains(name)) << name;
  return (*json.mutable_fields())[name];
}

class Cli : public ::testing::Test {
 protected:
  Cli() { files.Write("saxpy.cu", kSaxpy); }

  // `cujit compile ARGUMENTS --arch sm_90`.
  Outcome Compile(Strings arguments) const {
    arguments.insert(arguments.begin(), "compile");
    arguments.insert(arguments.end(), {"--arch", "sm_90"});
    return daemon.Run(arguments);
  }

  Daemon daemon;
  const Scratch& files = daemon.scratch();
};

TEST_F(Cli, CompileWritesTheCubinAndThenReportsAHit) {
  const Outcome first = Compile({"saxpy.cu", "-o", "saxpy.cubin"});
  EXPECT_EQ(first.status, 0);
  EXPECT_TRUE(first.out.starts_with("miss: ")) << first.out;
  EXPECT_EQ(first.err, "");
  EXPECT_TRUE(Slurp(files / "saxpy.cubin") == MakeCubin(kSaxpy));
  EXPECT_TRUE(Compile({"saxpy.cu", "-o", "saxpy.cubin"}).out.starts_with("hit: "));
}

TEST_F(Cli, CompileSaysWhyItMissed) {
  files.Write("inc/value.h", "#define VALUE 7\n");
  files.Write("put.cu", "#include <value.h>\n__global__ void put(int* x) { *x = VALUE; }");
  const auto compile = [&](const std::string& flag) {
    return Compile({"put.cu", "-Iinc", flag}).out;
  };
  EXPECT_TRUE(Contains(compile("-DB=1"), "\n  the cache has nothing with this content"));
  const std::string hit = compile("-DB=1");
  EXPECT_EQ(std::ranges::count(hit, '\n'), 1) << hit;
  EXPECT_TRUE(Contains(compile("-DB=2"),
                       "\n  option: --define-macro=B=2 now, --define-macro=B=1 in the cache\n"));
  files.Write("inc/value.h", "#define VALUE 8\n");
  EXPECT_TRUE(Contains(
      compile("-DB=2"),
      "\n  header: inc/value.h: sha256 030b953cd848 now, sha256 b26369e647fb in the cache\n"));
}

TEST_F(Cli, JsonHasTheProtosNamesWithZerosAndWithoutBinaries) {
  const Outcome compiled = Compile({"saxpy.cu", "-o", "a.cubin", "--json"});
  EXPECT_EQ(Field(compiled, "cache").string_value(), "CACHE_OUTCOME_MISS");
  EXPECT_FALSE(Contains(compiled.out, "\"binary\""));
  const std::string digest = Field(compiled, "digest").string_value();
  EXPECT_EQ(daemon.Run({"fetch", digest, "-o", "b.cubin"}).status, 0);
  EXPECT_TRUE(Slurp(files / "a.cubin") == Slurp(files / "b.cubin"));

  const Outcome stats = daemon.Run({"stats", "--json"});
  EXPECT_EQ(Field(stats, "compiles").number_value(), 1);
  EXPECT_TRUE(Field(stats, "joined").has_number_value());
  EXPECT_EQ(Field(daemon.Run({"inspect", digest, "--json"}), "kind").string_value(), "KIND_CUBIN");
  EXPECT_EQ(Field(daemon.Run({"caps", "--json"}), "linker").string_value(), "BACKEND_NVJITLINK");
  EXPECT_EQ(Field(daemon.Run({"clear", "--json"}), "entries").number_value(), 1);
  EXPECT_EQ(daemon.Run({"fetch", digest, "-o", "c.cubin"}).status, 1);
}

TEST_F(Cli, ACompileErrorIsShownAsTheCompilerWroteItAndSparesTheOutput) {
  const std::string source = "__global__ void f() { oops; }\n";
  files.Write("bad.cu", source);
  files.Write("out.cubin", "precious");
  const Outcome outcome = Compile({"bad.cu", "-o", "out.cubin"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(outcome.err.starts_with(DirectNvrtc({source, {"-arch=sm_90"}, "bad.cu"}).log))
      << outcome.err;
  EXPECT_EQ(Slurp(files / "out.cubin"), "precious");
}

TEST_F(Cli, FlagsReachTheirOptions) {
  files.Write("inc/scale.h", "template <int N> __global__ void put(int* x) { *x = N * SCALE; }");
  files.Write("k.cu", "#include <scale.h>\n");
  const Outcome outcome = Compile({"k.cu", "-Iinc", "-D", "SCALE=3", "--name-expression", "put<2>",
                                   "--fmad=false", "-o", "k.ptx"});
  EXPECT_TRUE(Contains(outcome.out, "put<2> = _Z3putILi2EEvPi\n")) << outcome.err;
  EXPECT_TRUE(Contains(Slurp(files / "k.ptx"), ", 6;"));

  files.Write("caller.cu", kCaller);
  files.Write("callee.cu", kCallee);
  EXPECT_EQ(Compile({"callee.cu", "--emit", "ltoir", "-o", "callee"}).status, 0);
  EXPECT_EQ(Compile({"caller.cu", "--rdc", "-o", "caller"}).status, 0);
  EXPECT_TRUE(Contains(daemon.Run({"inspect", "caller"}).out, "unresolved  twice"));
  EXPECT_EQ(Compile({"caller", "callee", "--lto", "-o", "linked"}).status, 0);
  EXPECT_TRUE(Contains(daemon.Run({"inspect", "linked"}).out, "kernel      apply, "));
}

TEST_F(Cli, ExitStatusesTellTheKindOfFailure) {
  files.Write("std.cu", "#include <cstdint>\n");
  files.Write("c.cu", "#include <stddef.h>\n");
  files.Write("slow.cu", Runaway());
  const std::tuple<Strings, int, std::string> failures[] = {
      {{"compile", "missing.cu", "--arch", "sm_90"}, 1, "missing.cu: No such file"},
      {{"compile", "/dev/null", "--arch", "sm_90"}, 1, "/dev/null is empty"},
      {{"compile", "saxpy.cu", "--arch", "sm_90", "-o", "no/folder"}, 1, "cannot write no/folder"},
      {{"compile", "saxpy.cu", "--arch", "sm_61"}, 1, "does not support sm_61"},
      {{"compile", "std.cu", "--arch", "sm_90"}, 1, "include <cuda/std/cstdint>"},
      {{"compile", "c.cu", "--arch", "sm_90"}, 1, "include <cuda/std/cstddef>"},
      {{"compile", "slow.cu", "--arch", "sm_90", "--timeout=1"}, 3, "in time (--timeout 1s)"},
      {{"fetch", std::string(64, '0'), "-o", "x"}, 1, "never stored here, or has been evicted"},
      {{"find-lib", "nvshmem_device"}, 1, "Install pip's nvidia-nvshmem"},
      {{}, 2, "compile"},
      {{"complie"}, 2, "complie"},
      {{"compile"}, 2, "FILE"},
      {{"compile", "saxpy.cu"}, 2, "--arch sm_90"},
      {{"compile", "saxpy.cu", "--arch", "sm90"}, 2, "Did you mean sm_90?"},
      {{"compile", "saxpy.cu", "--arch", "sm_90", "--emit", "exe"}, 2, "cubin, fatbin, ltoir, ptx"},
      {{"compile", "saxpy.cu", "--arch", "sm_90", "--ftz=maybe"}, 2, "true or false"},
      {{"compile", "saxpy.cu", "--arch", "sm_90", "-o", "saxpy.cu"}, 2, "overwrite the input"},
      {{"fetch", "1234", "-o", "x"}, 2, "64 hex digits"}};
  for (const auto& [arguments, status, message] : failures) {
    const Outcome outcome = daemon.Run(arguments);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_TRUE(Contains(outcome.err, message));
  }
  Command elsewhere = daemon.Cli({"stats"});
  elsewhere.environment.push_back("CUJIT_ADDRESS=unix:" + files / "nobody.sock");
  EXPECT_EQ(Execute(elsewhere).status, 3);
}

TEST_F(Cli, TheHelpOfACommandWithAReplyOffersJson) {
  EXPECT_TRUE(daemon.Run({"--version"}).out.starts_with("cujit 0."));
  const std::string overview = daemon.Run({"--help"}).out;
  for (const char* command :
       {"compile", "fetch", "caps", "can-link", "find-lib", "inspect", "stats", "clear", "stop"}) {
    EXPECT_TRUE(Contains(overview, command));
    const Outcome help = daemon.Run({command, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_TRUE(Contains(help.out, "--json"));
  }
}

TEST_F(Cli, NamesStayTextInWhatItReports) {
  std::string cubin = MakeRelocatable(kCaller);
  absl::StrReplaceAll({{"apply", "ap\x1bly"},
                       {"twice",
                        "tw\x1b"
                        "ce"}},
                      &cubin);
  files.Write("k.cubin", cubin);
  files.Write("k\x1b.ptx", MakePtx(kSaxpy));
  const std::string shown = daemon.Run({"inspect", "k.cubin"}).out +
                            daemon.Run({"can-link", "k\x1b.ptx", "--arch", "sm_90"}).out;
  for (const char* name : {"ap\\x1bly", "tw\\x1bce", "k\\x1b.ptx"})
    EXPECT_TRUE(Contains(shown, name));
  EXPECT_FALSE(Contains(shown, "\x1b"));
}

TEST_F(Cli, FilesAsPeopleSaveThemGiveTheCleanFilesResult) {
  for (const std::string& clean : {std::string(kSaxpy) + "\n", MakePtx(kSaxpy)}) {
    const std::string expected = daemon.Make(Request({clean}));
    for (const std::string& saved :
         {"\xef\xbb\xbf" + clean, absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
          absl::StrReplaceAll("// Old.\n" + clean, {{"\n", "\r"}}),
          clean.substr(0, clean.size() - 1), clean + std::string(3, '\0'), "// caf\xe9\n" + clean,
          "// 日本語\n" + clean, Utf16(clean)}) {
      files.Write("my kérnel.txt", saved);
      const Outcome outcome = Compile({"my kérnel.txt", "-o", "-"});
      EXPECT_TRUE(outcome.out == expected) << outcome.err;
      Command piped = daemon.Cli({"compile", "-", "--arch", "9.0", "-o", "-"});
      piped.input = saved;
      EXPECT_TRUE(Execute(piped).out == expected);
    }
  }
}

TEST_F(Cli, ATerminalShowsProgressAndCtrlCEndsTheJob) {
  files.Write("slow\x1b.cu", Runaway());
  OnATerminal compile(daemon.Cli({"compile", "slow\x1b.cu", "--arch", "sm_90"}));
  EXPECT_TRUE(Contains(compile.ShownUpTo("1 s"), "compiling slow\\x1b.cu... 1 s"));
  kill(compile.child().pid(), SIGINT);
  EXPECT_EQ(compile.child().Wait().status, 128 + SIGINT);
  EXPECT_TRUE(daemon.Reaches([](const auto& workers) { return workers.busy() == 0; }));
}

// With no daemon running.
class OnDemand : public ::testing::Test {
 protected:
  ~OnDemand() override { Execute(Cujit({"stop"})); }

  Command Cujit(Strings arguments) const {
    arguments.insert(arguments.begin(), Runfile("deploy/bin/cujit"));
    Command command{arguments, environment, files.path()};
    command.environment.insert(command.environment.end(),
                               {"CUDA_HOME=" + PinnedToolkit(), "CUJIT_DRIVER=none"});
    return command;
  }
  Command Compile() const {
    return Cujit({"compile", files.Write("saxpy.cu", kSaxpy), "--arch", "sm_90"});
  }
  pid_t DaemonPid() const {
    return static_cast<pid_t>(Field(Execute(Cujit({"stats", "--json"})), "daemon")
                                  .struct_value()
                                  .fields()
                                  .at("pid")
                                  .number_value());
  }

  Scratch files;
  Strings environment = {"CUJIT_DIR=" + files / (std::string(120, 'x') + " é%")};
};

TEST_F(OnDemand, SixteenCommandsAtOnceStartOneDaemon) {
  const Command compile = Compile();
  std::list<Child> commands;
  for (int i = 0; i < 16; ++i) commands.emplace_back(compile);
  for (Child& command : commands) {
    const Outcome outcome = command.Wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
  const Outcome stats = Execute(Cujit({"stats", "--json"}));
  EXPECT_EQ(Field(stats, "requests").number_value(), 16);
  EXPECT_EQ(Field(stats, "compiles").number_value(), 1);
}

TEST_F(OnDemand, StopEndsTheDaemonAndStartsNone) {
  const pid_t pid = DaemonPid();
  EXPECT_TRUE(Contains(Execute(Cujit({"stop"})).out, "stopped"));
  EXPECT_FALSE(IsAlive(pid));
  EXPECT_EQ(Execute(Cujit({"stop"})).out, "no daemon is running\n");
}

TEST_F(OnDemand, AKilledDaemonIsReplaced) {
  EXPECT_EQ(Execute(Compile()).status, 0);
  kill(DaemonPid(), SIGKILL);
  EXPECT_TRUE(Execute(Compile()).out.starts_with("hit: "));
}

TEST_F(OnDemand, TheDaemonLeavesWhenIdleAndItsLogHasNoLinePerClient) {
  environment.emplace_back("CUJIT_IDLE_TIMEOUT=2s");
  environment[0] = "CUJIT_DIR=" + files / "d";
  const pid_t pid = DaemonPid();
  EXPECT_TRUE(Eventually([&] { return !IsAlive(pid); }));
  const std::string log = Slurp(files / "d/cujitd.log");
  EXPECT_EQ(std::ranges::count(log, '\n'), 2) << log;
}

TEST_F(OnDemand, ItsFolderIsPrivateAndUnderTheUsersCache) {
  environment = {"HOME=" + files.path()};
  EXPECT_EQ(Execute(Compile()).status, 0);
  const fs::directory_entry folder = *fs::directory_iterator(files / ".cache/cujit");
  EXPECT_EQ(folder.status().permissions(), fs::perms::owner_all);
  EXPECT_TRUE(fs::is_socket(folder.path() / "grpc.sock"));
}

TEST_F(OnDemand, ItWorksWithNoHomeOrOneThatCannotBeWritten) {
  environment = {"TMPDIR=" + files.path()};
  EXPECT_TRUE(Execute(Compile()).out.starts_with("miss: "));
  environment.emplace_back("HOME=/proc/nobody");
  EXPECT_TRUE(Execute(Compile()).out.starts_with("hit: "));
}

TEST_F(OnDemand, ADaemonThatCannotStartSaysWhy) {
  environment.emplace_back("CUJIT_MAX_SIZE=huge");
  const Outcome outcome = Execute(Compile());
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(Contains(outcome.err, "'huge' is not a size"));
}

}  // namespace
}  // namespace cujit::testing
