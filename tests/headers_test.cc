// The client's own headers: every answer is what NVRTC in this process gives now.

#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"
#include "tests/support/drop_in.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

class Headers : public ::testing::Test {
 protected:
  Headers() { fs::current_path(files.path()); }
  ~Headers() override { fs::current_path(Runfile("")); }

  v1::CompileRequest RequestFor(const std::string& source) const {
    v1::CompileRequest request = Request({source}, "", "no_toolkit_headers: true");
    request.mutable_inputs(0)->set_name(name);
    request.mutable_options()->mutable_extra_flags()->Assign(flags.begin(), flags.end());
    return request;
  }

  Program ProgramFor(const std::string& source) const {
    Program program{.source = source, .flags = flags, .name = name, .toolkit_headers = false};
    program.flags.emplace_back("-arch=sm_90");
    return program;
  }

  void ExpectDirect(const Reply& reply, const Direct& direct) const {
    ASSERT_TRUE(reply.ok()) << reply.status();
    EXPECT_EQ(reply->success(), direct.code == 0) << reply->error();
    EXPECT_TRUE(reply->binary() == direct.output);
    EXPECT_EQ(reply->log(), direct.log);
  }

  // Says whether it was a hit.
  bool Hits(const std::string& source) const {
    const Reply reply = daemon.Compile(RequestFor(source));
    EXPECT_TRUE(Succeeds(reply));
    ExpectDirect(reply, DirectNvrtc(ProgramFor(source)));
    return reply.ok() && reply->cache() == v1::CACHE_OUTCOME_HIT;
  }

  // Until then a file is sent afresh each time, and its stamp is not put to the test.
  void AwaitSettled(const std::string& path) const {
    ASSERT_TRUE(Eventually([&] { return FileStamp::Of(files / path).Settled(); }));
  }

  static std::string Putting(const std::string& opening, int which = 0) {
    return absl::StrCat(opening, "\n__global__ void put", which, "(int* x) { *x = VALUE; }\n");
  }

  Daemon daemon;
  const Scratch& files = daemon.scratch();
  std::string name = "src/k.cu";
  Strings flags = {"-Ifirst", "-I" + files / "second"};
  const std::string made = files.Write("src/unrelated", "");
};

TEST_F(Headers, AnEditThatKeepsSizeAndTimeMissesAndGoingBackHits) {
  const std::string source = Putting("#include <value.h>");
  const std::string header = files.Write("second/value.h", "#define VALUE 1\n");
  AwaitSettled(header);
  EXPECT_FALSE(Hits(source));
  const uint64_t sent = daemon.Stats().header_bytes();
  EXPECT_TRUE(Hits(source));
  EXPECT_EQ(daemon.Stats().header_bytes(), sent);

  const auto time = fs::last_write_time(header);
  for (const auto& [text, hits] :
       {std::pair("#define VALUE 2\n", false), std::pair("#define VALUE 1\n", true)}) {
    fs::last_write_time(files.Write(header, text), time);
    EXPECT_EQ(Hits(source), hits);
  }
  EXPECT_EQ(daemon.Stats().miss_reasons().header(), 1);
}

class MovedHeaders : public Headers {
 protected:
  // Compiles with that header in a new -I folder, whose name is longer each time.
  bool HitsElsewhere(const std::string& header, const std::string& opening = "") {
    folder += "x";
    files.Write(folder + "/pkg/value.h", header);
    flags = {"-I" + files / folder};
    return Hits(Putting(opening + "#include <pkg/value.h>"));
  }

  std::string folder = "prefix";
};

TEST_F(MovedHeaders, HitUntilOneIsEdited) {
  EXPECT_FALSE(HitsElsewhere("#define VALUE 1\n"));
  EXPECT_TRUE(HitsElsewhere("#define VALUE 1\n"));
  EXPECT_FALSE(HitsElsewhere("#define VALUE 2\n"));
  EXPECT_TRUE(HitsElsewhere("#define VALUE 1\n"));
  files.Write(folder + "/pkg/value.h", "#define VALUE 3\n");
  EXPECT_FALSE(Hits(Putting("#include <pkg/value.h>")));
}

TEST_F(MovedHeaders, MissIfTheFoldersNameReachesTheResult) {
  for (const char* header :
       {"enum { VALUE = sizeof(__FILE__) };\n",
        "#define VALUE 1\n__device__ char c = __builtin_FILE ()[1];\n",
        "#define VALUE 1\n#warning look\n",
        "#define VALUE 1\n__device__ const char* name = __FILE__;\n",
        "__device__ int Checked(int x) { assert(x); return x; }\n#define VALUE Checked(*x)\n"}) {
    for (int move = 0; move < 2; ++move) EXPECT_FALSE(HitsElsewhere(header)) << header;
  }
}

TEST_F(MovedHeaders, AreNotMistakenForOneThatIsIncludedByItsFullPath) {
  const std::string first = files.Write("prefixx/own.h", "#define OWN 1\n");
  files.Write("prefixxx/own.h", "#define OWN 1\n");
  const std::string opening = absl::StrCat("#include \"", first, "\"\n");
  EXPECT_FALSE(HitsElsewhere("#define VALUE OWN\n", opening));
  files.Write(first, "#define OWN 2\n");
  EXPECT_FALSE(HitsElsewhere("#define VALUE OWN\n", opening));
}

TEST_F(Headers, OneReachedByAMacroThreeLevelsDownCounts) {
  files.Write("src/a.h", "#define NEXT <b.h>\n#include NEXT\n");
  files.Write("first/b.h", "#include \"deep/c.h\"\n");
  for (const char* text : {"#define VALUE 1\n", "#define VALUE 2\n"}) {
    files.Write("first/deep/c.h", text);
    EXPECT_FALSE(Hits(Putting("#include \"a.h\"")));
  }
}

TEST_F(Headers, OneThatAppearsEarlierOnThePathOrForHasIncludeMisses) {
  const std::string source = Putting(
      "#include \"value.h\"\n#if __has_include(<extra/more.h>)\n__device__ int more;\n#endif");
  int value = 0;
  for (const char* path :
       {"second/value.h", "first/value.h", "src/value.h", "second/extra/more.h"}) {
    files.Write(path, absl::StrCat("#define VALUE ", ++value, "\n"));
    EXPECT_FALSE(Hits(source)) << path;
    EXPECT_TRUE(Hits(source)) << path;
  }
}

TEST_F(Headers, OnlyTheKernelWhoseHeaderChangedIsCompiledAgain) {
  files.Write("first/a.h", "#define VALUE 1\n");
  files.Write("first/b.h", "#define VALUE 2\n");
  flags.emplace_back("--pre-include=first/b.h");
  EXPECT_FALSE(Hits(Putting("#undef VALUE\n#include <a.h>")));
  EXPECT_FALSE(Hits(Putting("")));
  files.Write("first/a.h", "#define VALUE 3\n");
  files.Write("first/b.h", "#define VALUE 2\n");
  EXPECT_FALSE(Hits(Putting("#undef VALUE\n#include <a.h>")));
  EXPECT_TRUE(Hits(Putting("")));
}

TEST_F(Headers, ABareNameSearchesEachClientsOwnWorkingDirectory) {
  name = "k.cu";
  for (const char* folder : {"one", "two", "one"}) {
    const bool seen = fs::exists(files / folder);
    files.Write(absl::StrCat(folder, "/value.h"),
                absl::StrCat("#define VALUE '", std::string(1, *folder), "'\n"));
    fs::current_path(files / folder);
    EXPECT_EQ(Hits(Putting("#include \"value.h\"")), seen);
  }
}

// The headers are in three folders that shadow one another, and some are links into a fourth.
class RandomTree {
 public:
  RandomTree(const Scratch& files, unsigned seed) : files_(files), random_(seed) {
    for (int i = 0; i < kNames; ++i) {
      files_.Write(absl::StrCat("pool/", i, ".h"), Text(i));
      files_.Write(absl::StrCat("second/", i, ".h"), Text(i));
    }
  }

  void Change() {
    constexpr const char* kFolders[] = {"src", "first", "first", "second"};
    const int number = Pick(kNames);
    const fs::path path = files_ / absl::StrCat(kFolders[Pick(4)], "/", number, ".h");
    const std::string pooled =
        files_ / absl::StrCat("pool/", std::min(number + Pick(2), kNames - 1), ".h");
    const int change = Pick(8);
    fs::create_directories(path.parent_path());
    if (change < 4 && (change > 0 || path.parent_path().filename() != "second")) fs::remove(path);
    if (change == 1) fs::create_symlink(pooled, path);
    if (change == 2) fs::create_hard_link(pooled, path);
    if (change == 3) fs::copy_file(pooled, path);
    if (change == 4 || change == 5)
      files_.Write(path.native(), Text(kNames - 1 - Pick(kNames - number) / 4));
    if (change == 6) files_.Write(pooled, Text(kNames - 1));
    if (change == 7 && Pick(3) == 0) fs::remove_all(files_ / "first");
  }

  std::string Source() {
    return absl::StrFormat(
        "#include \"0.h\"\n#include "
        "<1.h>\n#include <2.h>\n__device__ int last = %d;\n#include \"%d.h\"\n",
        Pick(2), 2 + Pick(2));
  }

 private:
  static constexpr int kNames = 4;

  int Pick(int count) { return static_cast<int>(random_() % count); }

  // It includes only a higher number, and shows whether it is read once or more often.
  std::string Text(int number) {
    std::string text = Pick(3) > 0 ? "#pragma once\n" : "";
    text += absl::Substitute(
        "#ifndef ONCE$0\n#define ONCE$0\n__device__ int once$0;\n#elif !defined(AGAIN$0)\n#define "
        "AGAIN$0\n__device__ int again$0;\n#endif\n",
        2 * number + Pick(2));
    if (number + 1 >= kNames) return text;
    const int next = number + 1 + Pick(kNames - 1 - number);
    const std::string lines[] = {
        absl::StrFormat("#include \"%d.h\"\n", next), absl::StrFormat("#include <%d.h>\n", next),
        absl::StrFormat("#if __has_include(\"../first/%d.h\")\n#warning found\n#endif\n", next)};
    return text + lines[Pick(3)];
  }

  const Scratch& files_;
  std::mt19937 random_;
};

TEST_F(Headers, EveryAnswerAfterRandomEditsLinksAndDeletionsIsADirectCompiles) {
  const unsigned seed = GTEST_FLAG_GET(random_seed) == 0 ? 1 : GTEST_FLAG_GET(random_seed);
  void* drop_in = LoadDropIn(daemon);
  RandomTree tree(files, seed);
  AwaitSettled("second/3.h");
  uint64_t failures = 0;
  for (int step = 0; step < 150 && !HasFailure(); ++step) {
    SCOPED_TRACE(absl::StrCat("--gtest_random_seed=", seed, ", step ", step));
    if (step % 3 != 0) tree.Change();
    const std::string source = tree.Source();
    Program program = ProgramFor(source);
    const Direct direct = DirectNvrtc(program);
    ExpectDirect(daemon.Compile(RequestFor(source)), direct);
    program.library = drop_in;
    const Direct served = DirectNvrtc(program);
    EXPECT_TRUE(std::tie(served.code, served.output, served.log) ==
                std::tie(direct.code, direct.output, direct.log));
    failures += direct.code != 0;
  }
  const v1::GetStatsResponse stats = daemon.Stats();
  EXPECT_EQ(stats.fallbacks().compile_failed(), failures);
  EXPECT_EQ(stats.requests(), 300);
  EXPECT_GT(stats.hits(), 20);
  EXPECT_GT(stats.miss_reasons().header(), 20);
  if (GetEnv("CUJIT_TEST_FLAG") == "--eager-pch") {
    EXPECT_GT(stats.pch().used(), 10);
  }
}

class Precompiled : public Headers {
 protected:
  // Compiles three new kernels, and says how many used a precompiled header.
  uint64_t UsesFor(const std::string& opening) {
    const uint64_t before = daemon.Stats().pch().used();
    for (int i = 0; i < 3; ++i) EXPECT_FALSE(Hits(Putting(opening, ++kernels)));
    return daemon.Stats().pch().used() - before;
  }

  int kernels = 0;
};

TEST_F(Precompiled, ARepeatedPrefixIsBuiltOnceAndItsHeadersStayInEachManifest) {
  files.Write("second/value.h", "#pragma once\n#define VALUE 1\n__device__ int once;\n");
  const std::string opening = "#include <value.h>\nstruct Between;\n#include <value.h>";
  EXPECT_GE(UsesFor(opening), 2);
  EXPECT_EQ(UsesFor(opening), 3);
  EXPECT_EQ(daemon.Stats().pch().built(), 1);
  files.Write("first/value.h", "#define VALUE 2\n");
  EXPECT_FALSE(Hits(Putting(opening, kernels)));
}

TEST_F(Precompiled, NoneIsUsedThatWouldChangeTheResult) {
  files.Write("first/warns.h", "#define VALUE 1\ninline __device__ void f() { int unused; }\n");
  EXPECT_EQ(UsesFor("#include <warns.h>"), 0);
  files.Write("first/base.h",
              "#define VALUE sizeof(name)\nconstexpr char name[] = __BASE_FILE__;\n");
  EXPECT_EQ(UsesFor("#include <base.h>"), 0);
  files.Write("first/pasted.h",
              "#define JOIN(a, b) a##b\nenum { VALUE = sizeof(JOIN(__BASE_, FILE__)) };\n");
  EXPECT_EQ(UsesFor("#include <pasted.h>"), 0);
  files.Write("first/framed.h",
              "#define NAME(x) __##x##__\nenum { VALUE = sizeof(NAME(BASE_FILE)) };\n");
  EXPECT_EQ(UsesFor("#include <framed.h>"), 0);
  files.Write("first/self.h",
              "#if __has_include(\"src/k.cu\")\n#define VALUE 1\n#else\n#define VALUE 2\n#endif\n");
  EXPECT_EQ(UsesFor("#include <self.h>"), 0);
  files.Write("first/once.h",
              "#pragma once\n#ifdef VALUE\n__device__ int again;\n#endif\n#define VALUE 1\n");
  fs::create_symlink("once.h", files / "first/link.h");
  EXPECT_EQ(UsesFor("#include <once.h>\n#include <link.h>"), 0);
  EXPECT_EQ(UsesFor("// Later.\n#include <once.h>\nstruct Between;\n#include <link.h>"), 0);
  // A warning that points into the prefix would name the file that it was made from.
  EXPECT_EQ(UsesFor("#define TWICE 1\n#include <once.h>\nstruct Between;\n#define TWICE 2"), 0);
}

TEST_F(Precompiled, InternalNamesTemplatesAndOtherFoldersComeOutAsFromAPlainCompile) {
  files.Write("first/inner.h", R"(
namespace { __device__ int hidden = 4; }
template <int N> static __device__ __noinline__ int Get() { int unused; assert(N); return hidden + N; }
#define VALUE Get<__LINE__>() + sizeof(__FILE__)
)");
  for (const char* each : {"src/k.cu", "src/longer_name.cu"}) {
    name = each;
    UsesFor("#include <inner.h>");
  }
  for (const char* folder : {"one", "two"}) {
    name = absl::StrCat(folder, "/k.cu");
    files.Write(absl::StrCat(folder, "/value.h"),
                absl::StrCat("#define VALUE '", std::string(1, *folder), "'\n"));
    EXPECT_GE(UsesFor("#include \"value.h\""), 2);
  }
}

TEST(PrecompiledMemory, StaysWithinItsBudget) {
  const Daemon daemon({.flags = {"--pch-memory=12M"}});
  for (int i = 0; i < 9; ++i)
    daemon.Make(Request(
        {absl::StrCat("#define PREFIX ", i / 3, "\n#include <cuda_fp16.h>\n", Numbered(i))}));
  EXPECT_EQ(daemon.Stats().pch().built(), 3);
  EXPECT_GT(daemon.Stats().pch().size_bytes(), 0);
  EXPECT_LE(daemon.Stats().pch().size_bytes(), 12 << 20);
}

TEST_F(Headers, ExplainNamesWhatDiffersFromTheNearestEntryAndCompilesNothing) {
  files.Write("k.cu", Putting("#include <value.h>"));
  files.Write("second/value.h", "#define VALUE 1\n");
  const auto run = [&](const std::string& command, const Strings& more = {},
                       const std::string& file = "k.cu") {
    Strings arguments = {command, file, "-Ifirst", "-Isecond", "--arch", "sm_90"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return daemon.Run(arguments);
  };
  EXPECT_TRUE(Contains(run("explain").out, "nothing with this content or this name"));
  EXPECT_EQ(run("explain").status, 1);
  run("compile");
  EXPECT_EQ(run("explain", {"-o", "unwritten"}).status, 0);
  EXPECT_FALSE(fs::exists(files / "unwritten"));
  EXPECT_EQ(run("explain", {"--ftz"}).out,
            "miss: k.cu by nvrtc\n  option: --ftz=true now, none in the cache\n");
  EXPECT_TRUE(Contains(run("explain", {"--toolkit", OtherToolkit("conda-13.0.48")}).out,
                       "toolkit: compiler: CUDA 13.0, build "));
  fs::copy_file(files / "k.cu", files / "copy.cu");
  EXPECT_TRUE(Contains(run("explain", {}, "copy.cu").out,
                       "place: the name of the input: copy.cu now, k.cu in the cache"));
  EXPECT_TRUE(Contains(run("explain", {"--lto"}).out, "it needs the output of a step that misses"));
  files.Write("first/value.h", "#define VALUE 2\n");
  EXPECT_TRUE(Contains(run("explain").out, "header: first/value.h: sha256 "));
  EXPECT_TRUE(Contains(run("explain", {"--json"}).out, "\"cached\": \"absent\""));
  EXPECT_EQ(daemon.Stats().compiles(), 1);

  run("compile");
  run("compile", {"--ftz"});
  run("compile", {"--toolkit", OtherToolkit("conda-13.0.48")});
  run("compile", {}, "copy.cu");
  files.Write("k.cu", "__device__ char time[] = __TIME__;\n");
  run("compile");
  EXPECT_TRUE(Contains(run("explain").out, "it was compiled before, but it uses __TIME__"));
  run("compile");
  EXPECT_TRUE(
      Contains(daemon.Run({"stats"}).out,
               "1 first seen, 1 source, 1 header, 1 option, 1 toolkit, 1 place, 1 not kept"));
}

}  // namespace
}  // namespace cujit::testing
