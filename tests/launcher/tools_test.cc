// Each way in which stacks call nvcc, ptxas and the host compiler: a hit equals a compile.

#include <filesystem>
#include <list>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "tests/launcher/builds.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

class Tools : public Builds {
 protected:
  Tools() {
    Write("inc/value.h", "#define VALUE 7\n");
    Write("k.cu", R"(#include <value.h>
extern "C" __global__ void put(int* x) { int unused; *x = VALUE; }
extern "C" int value() { return VALUE; }
)");
    Write("c.c", "#include <value.h>\n#warning look\nint value(void) { return VALUE; }\n");
    Write("k.ptx", MakePtx(kSaxpy));
  }

  std::string ValueIn(const std::string& library) const {
    return Execute({.arguments = {Pinned("python"), "-c",
                                  "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).value())",
                                  folder + "/" + library}})
        .out;
  }
};

TEST_F(Tools, NvccInEachPhase) {
  for (const Words& words :
       std::vector<Words>{{"-c", "-arch=sm_90", "-MD", "-MF", "k.o.d", "-o", "k.o"},
                          {"-dc", "-arch=sm_90"},
                          {"--cubin", "--gpu-architecture=sm_90a", "--output-file", "out.cubin"},
                          {"-ptx", "-arch=compute_90", "-o", "out.ptx"},
                          {"-fatbin", "-gencode=arch=compute_80,code=sm_80", "-gencode",
                           "arch=compute_90,code=[sm_90,compute_90]", "--threads=2"},
                          {"-ltoir", "-dlto", "-arch=sm_90", "-rdc=true"}}) {
    SCOPED_TRACE(absl::StrJoin(words, " "));
    ExpectMissThenHit(Nvcc(Joined(words, {"-Iinc", "k.cu"})));
  }
  EXPECT_EQ(OneLine(daemon.Stats().tools(0)), R"(tool: "nvcc" compiles: 6 hits: 6)");
}

TEST_F(Tools, NvccFromSourceToASharedLibrary) {
  const Words build = Nvcc({"-shared", "-Xcompiler", "-fPIC", "-Iinc", "k.cu", "-o", "k.so"});
  for (const char* expected : {"miss", "hit"}) {
    EXPECT_EQ(Run(build), expected);
    EXPECT_EQ(ValueIn("k.so"), "7\n");
    std::filesystem::remove(folder + "/k.so");
  }
}

TEST_F(Tools, PtxasAsTritonAndXlaCallIt) {
  const std::string ptx = Slurp(folder + "/k.ptx");
  int run = 0;
  for (const char* expected : {"miss", "hit"}) {
    const std::string input = files.Write(absl::StrCat("tmp/tmp", ++run, ".ptx"), ptx);
    EXPECT_EQ(
        Build({Pinned("ptxas"), input, "-o", input + "-out", "-arch=sm_90a", "--warn-on-spills"}),
        expected);
  }
  // With -v the log has the time that it took.
  Words logs;
  for (const char* expected : {"miss", "hit"}) {
    const std::string input = files.Write(absl::StrCat("tmp/tmp", ++run, ".ptx"), ptx);
    const Words triton = {Pinned("ptxas"),     "-lineinfo", "-v", "--regAllocOptLevel=2",
                          "--gpu-name=sm_90a", input,       "-o", input + ".o"};
    const uint64_t hits = daemon.Stats().hits();
    const Made served = Take(Served(triton));
    EXPECT_EQ(daemon.Stats().hits() > hits ? "hit" : "miss", std::string(expected));
    EXPECT_TRUE(served.files == Take(Plain(triton)).files);
    logs.push_back(served.outcome.err);
  }
  EXPECT_TRUE(absl::StrContains(logs[0], "registers"));
  EXPECT_EQ(logs[0], logs[1]);
}

TEST_F(Tools, GccAndClang) {
  for (const auto& compiler : {Gcc, Clang}) {
    ExpectMissThenHit(compiler({"-c", "-O2", "-Iinc", "c.c"}));
    ExpectMissThenHit(
        compiler({"-MMD", "-MP", "-MT", "all", "-I", "inc", "-c", "c.c", "-o", "x.o"}));
  }
  ExpectMissThenHit(Gxx({"-shared", "-fPIC", "-Iinc", "c.c", "-o", "c.so"}));
}

TEST_F(Tools, WhatIsNoCompileRunsAsItIsAndIsCounted) {
  for (const Words& probe : {Nvcc({"--version"}), Words{Pinned("ptxas"), "--version"},
                             Gcc({"-dumpversion"}), Gcc({"-E", "-Iinc", "c.c"})})
    EXPECT_EQ(Build(probe), "not_a_compile") << absl::StrJoin(probe, " ");
  EXPECT_EQ(Build(Nvcc({"--no-such-flag", "-c", "k.cu"})), "flags");
  EXPECT_EQ(Build(Gcc({"-fstack-usage", "-Iinc", "-c", "c.c"})), "flags");
  EXPECT_EQ(Build(Gcc({"-Iinc", "-c", "c.c", "-o", "/dev/null"})), "refused_path");
  EXPECT_EQ(Build(Gcc({"-c", "absent.c"})), "refused_path");
  EXPECT_EQ(daemon.Stats().compiles(), 0);
}

TEST_F(Tools, AHeaderThatIsAPipeGoesToTheCompilerAlone) {
  const Words piped = {"bash", "-c", R"("$@" -include <(echo '#define PIPED 7'))", "bash"};
  for (int edition = 0; edition < 8; ++edition) {
    Write("p.c", absl::StrCat("int value = PIPED + ", edition, ";\n"));
    EXPECT_EQ(Build(Joined(piped, Gcc({"-c", "p.c"}))), "untraced");
  }
}

TEST_F(Tools, AHitNeverReplacesAnInput) {
  const Words build = Gcc({"-Iinc", "-c", folder + "/c.c", "-o"});
  const std::string source = Slurp(folder + "/c.c");
  EXPECT_EQ(Build(Joined(build, {"c.o"})), "miss");
  EXPECT_EQ(Build(Joined(build, {"c.c"})), "refused_path");
  EXPECT_EQ(Slurp(folder + "/c.c"), source);
}

class Sanitizers : public Tools {
 protected:
  void ExpectTheCompilerToRunAsItIs(const std::string& library) {
    const Words sanitized = {"sh", "-c",
                             R"(ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD="$0:$LD_PRELOAD" exec "$@")",
                             PinnedToolkit() + library};
    EXPECT_EQ(Run(Joined(sanitized, Gcc({"-c", "-Iinc", "c.c"}))), "environment");
  }
};

TEST_F(Sanitizers, WithGccsPreloadedTheCompilerRunsAsItIs) {
  ExpectTheCompilerToRunAsItIs("/lib/libasan.so");
}

TEST_F(Sanitizers, WithClangsPreloadedTheCompilerRunsAsItIs) {
  ExpectTheCompilerToRunAsItIs("/lib/clang/22/lib/linux/libclang_rt.asan-x86_64.so");
}

TEST_F(Tools, AFailureIsTheCompilersOwnEachTime) {
  for (int run = 0; run < 2; ++run) EXPECT_EQ(Build(Gcc({"-c", "c.c"})), "compile_failed");
  EXPECT_EQ(daemon.Stats().hits(), 0);
}

TEST_F(Tools, MessagesKeepTheirOrderInOneStreamAndTheirColoursOnATerminal) {
  const Words build = Gcc({"-c", "-Iinc", "c.c"});
  const Words one_stream = {"sh", "-c", "\"$@\" 2>&1", "sh"};
  const Words terminal = {Pinned("python"), "-B", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"};
  environment.emplace_back("TERM=xterm");
  for (const Words& around : {Words(), one_stream, terminal})
    ExpectMissThenHit(Joined(around, build));
  EXPECT_TRUE(absl::StrContains(Take(Served(Joined(terminal, build))).outcome.out, "\033["));
}

TEST_F(Tools, AsABuildSystemsLauncher) {
  environment.push_back("PATH=" + Pinned(":/usr/bin:/bin"));
  Words build = Nvcc({"-cubin", "-Iinc", "k.cu"});
  const Made plain = Take(Plain(build));
  for (const std::string& name : {std::string("nvcc"), build[0]}) {
    build[0] = name;
    Command command = daemon.Cli(build);
    command.environment = Joined(command.environment, environment);
    for (int run = 0; run < 2; ++run) ExpectEqual(Take(command), plain);
  }
  EXPECT_GE(daemon.Stats().hits(), 2);
  EXPECT_EQ(Execute(daemon.Cli({"/bin/echo", "-c", "unknown"})).out, "-c unknown\n");
}

TEST_F(Tools, OnlyTheChosenOnesAreServed) {
  const Words build = Gcc({"-c", "-Iinc", "c.c"});
  for (const Words& choice : {Words{"--skip", "gcc"}, Words{"--only", "nvcc,nvrtc"}})
    ExpectEqual(Take(Served(build, choice)), Take(Plain(build)));
  EXPECT_EQ(daemon.Stats().requests(), 0);
  Take(Served(build, {"--only", "gcc"}));
  EXPECT_EQ(daemon.Stats().compiles(), 1);
}

TEST_F(Tools, EightRanksInTheirOwnFoldersCompileOnce) {
  const std::string source = Slurp(folder + "/k.cu");
  std::list<Child> ranks;
  Words outputs;
  for (int rank = 0; rank < 8; ++rank) {
    const std::string input = Write(absl::StrCat("rank", rank, "/k.cu"), source);
    outputs.push_back(input + "bin");
    ranks.emplace_back(InFolder(Served(Nvcc({input, "-cubin", "-Iinc", "-o", outputs.back()}))));
  }
  for (Child& rank : ranks) EXPECT_EQ(rank.Wait().status, 0);
  EXPECT_EQ(daemon.Stats().compiles(), 1);
  ASSERT_EQ(Execute(InFolder(Plain(Nvcc({"k.cu", "-cubin", "-Iinc"})))).status, 0);
  for (const std::string& output : outputs)
    EXPECT_TRUE(Slurp(output) == Slurp(folder + "/k.cubin"));
}

}  // namespace
}  // namespace cujit::testing
