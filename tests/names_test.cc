// What a source's own name, and the names that NVRTC makes unique, must not be changed by.

#include <gtest/gtest.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "tests/support/drop_in.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

// It gives the number only when it has included itself, as `include` does.
std::string SelfIncluding(const std::string& include, int number) {
  return absl::StrCat("#ifndef AGAIN\n#define AGAIN\n", include, "\n#endif\n",
                      "#ifdef VALUE\n__global__ void k(int* x) { *x = VALUE; }\n",
                      "#else\n#define VALUE ", number, "\n#endif\n");
}

class OwnName : public ::testing::Test {
 protected:
  OwnName() { std::filesystem::current_path(files.path()); }

  // Twice each, so that a precompiled header and the cache both have their turn.
  void ExpectAsDirect(Program program) {
    SCOPED_TRACE(absl::StrCat(program.name, "\n", program.source));
    program.toolkit_headers = false;
    program.flags.emplace_back("-arch=compute_90");
    const Direct direct = DirectNvrtc(program);
    program.library = drop_in;
    for (int i = 0; i < 2; ++i) {
      const Direct served = DirectNvrtc(program);
      EXPECT_EQ(served.code, direct.code);
      EXPECT_EQ(served.output, direct.output);
      EXPECT_EQ(served.log, direct.log);
    }
    compiled += direct.code == 0 && direct.output.find(".entry") != std::string::npos;
    EXPECT_EQ(daemon.Stats().fallbacks().ByteSizeLong(), 0);
  }

  const Daemon daemon{{.flags = {"--eager-pch"}}};
  const Scratch& files = daemon.scratch();
  void* const drop_in = LoadDropIn(daemon);
  int compiled = 0;
};

TEST_F(OwnName, ASourceThatIncludesItselfInAnyWayGetsItself) {
  files.Write("inc/via.h", "#include \"k.cu\"\n");
  files.Write("inc/k.cu", "#define VALUE 999\n");
  int number = 100;
  for (const Strings& flags : {Strings{"-DSELF=<k.cu>"}, Strings{"-DSELF=<k.cu>", "-Iinc"}}) {
    for (const char* include :
         {"#include __FILE__", "#include __BASE_FILE__", "#include \"k.cu\"", "#include <k.cu>",
          "#include SELF", "#include \"inc/via.h\"", "#include <memory.h>",
          "#if __has_include(SELF)\n#include SELF\n#endif"}) {
      ExpectAsDirect(
          {SelfIncluding(include, ++number),
           flags,
           "k.cu",
           {{"memory.h", std::string(include) == "#include <memory.h>" ? "#include SELF\n" : ""}}});
    }
  }
  EXPECT_GE(compiled, 10);
  EXPECT_GT(daemon.Stats().pch().not_made().self_include(), 0);
}

TEST_F(OwnName, SoDoesOneWhoseFolderIsAbsent) {
  files.Write("src/gone/k.cu", "#define VALUE 999\n");
  files.Write("src/k.cu", "#define VALUE 998\n");
  int number = 100;
  for (const std::string& name : {std::string("gone/k.cu"), files / "gone/k.cu"}) {
    for (const Strings& flags : {Strings{}, Strings{"-Isrc"}}) {
      for (const std::string& include :
           {"#include \"" + name + "\"", "#include <" + name + ">",
            std::string("#include \"k.cu\""), std::string("#include __FILE__")})
        ExpectAsDirect({SelfIncluding(include, ++number), flags, name});
    }
  }
  EXPECT_GE(compiled, 10);
}

TEST_F(OwnName, SourcesInDifferentAbsentFoldersShareAResultAndKeepTheirNamesInTheLog) {
  const std::string source = "__global__ void k() { int unused; }";
  ExpectAsDirect({source, {}, files / "gone-1/k.cu"});
  ExpectAsDirect({source, {}, files / "gone-2/k.cu"});
  EXPECT_EQ(daemon.Stats().compiles(), 1);
}

// The first release's clients rename a source themselves, and do not say what its name was.
TEST_F(OwnName, OneThatAClientHasRenamedIsRefusedBesideAHeaderOfItsName) {
  v1::CompileRequest request = Request({SelfIncluding("#include \"gone/k.cu\"", 1)});
  request.mutable_inputs(0)->set_name("/cujit/absent/k.cu");
  v1::Header& header = *request.mutable_inputs(0)->add_headers();
  header.set_name("gone/k.cu");
  header.set_data("#define VALUE 999\n");
  EXPECT_TRUE(IsRejected(daemon.Compile(request), "includes a file of its own name"));
}

TEST(UniqueNames, SourcesOfOneNameThatOneWorkerCompilesDoNotShareThem) {
  const Daemon daemon({.flags = {"--workers=1"}});
  std::set<std::string> symbols;
  for (int number = 0; number < 4; ++number) {
    v1::CompileRequest request =
        Request({absl::StrCat("namespace { __global__ void k(int* x) { *x = ", number, "; } }")},
                "relocatable_device_code: true");
    request.mutable_inputs(0)->add_name_expressions("k");
    const Reply reply = daemon.Compile(request);
    ASSERT_TRUE(Succeeds(reply));
    symbols.insert(reply->lowered_names(0).symbol());
  }
  EXPECT_EQ(symbols.size(), 4);
  EXPECT_EQ(daemon.Stats().workers().started(), 1);
}

}  // namespace
}  // namespace cujit::testing
