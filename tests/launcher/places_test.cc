// A new build folder or install prefix is a hit, unless its name reaches the output.

#include <filesystem>

#include "absl/strings/str_join.h"
#include "tests/launcher/builds.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

class Places : public Builds {
 protected:
  // As a JIT builds: a source in a new folder, headers under a new prefix, and a new home. The
  // names differ in length, so that the lines of a dependency file break elsewhere.
  std::string BuildElsewhere(const Words& compiler) {
    const std::string root = files / absl::StrCat(moves_, std::string(40 * (moves_ % 2), 'x'));
    ++moves_;
    folder = root + "/build";
    Write("../site-packages/pkg/include/pkg/api.h", header);
    environment.resize(1);
    environment.push_back("HOME=" + root);
    return Build(
        Joined(compiler, {"-MD", "-MF", "k.o.d", "-isystem", root + "/site-packages/pkg/include",
                          Write(name, "#include <pkg/api.h>\n" + source), "-o", "k.o"}));
  }

  // "miss hit" if the second of two such builds is a hit.
  std::string Twice(const Words& compiler) {
    const std::string first = BuildElsewhere(compiler);
    return first + " " + BuildElsewhere(compiler);
  }

  std::string name = "k.cc";
  std::string header = "#define VALUE 1\n";
  std::string source = "int value = VALUE;\n";

 private:
  size_t moves_ = 0;
};

TEST_F(Places, AHitElsewhereHasTheCallersPathsInItsMessagesAndDependencies) {
  source += "#warning look\n";
  EXPECT_EQ(Twice(Gxx({"-c"})), "miss hit");
  EXPECT_EQ(Twice(Clang({"-c"})), "miss hit");
  name = "k.cu";
  source = "extern \"C\" __global__ void k(int* x) { int unused; *x = VALUE; }\n";
  EXPECT_EQ(Twice(Nvcc({"-cubin"})), "miss hit");
}

TEST_F(Places, ANameThatReachesTheOutputIsAMiss) {
  for (const char* use :
       {"const char* name = __FILE__;", "int size = sizeof(__FILE__);", "char c = __FILE__[60];",
        R"(constexpr int operator<<(std::byte, const char* s) { return s[70]; }
           int c = std::byte() << __FILE__;)",
        "int size = __builtin_strlen(__builtin_FILE());",
        "#include <cassert>\nvoid Check(int x) { assert(x); }"}) {
    SCOPED_TRACE(use);
    source = absl::StrCat("#include <cstddef>\n", use, "\n");
    EXPECT_EQ(Twice(Gxx({"-c", "-O2"})), "miss miss");
    header = std::exchange(source, "");
    EXPECT_EQ(Twice(Gxx({"-c", "-O2"})), "miss miss");
    header.clear();
  }
  EXPECT_EQ(Twice(Gxx({"-c", "-g"})), "miss miss");
}

// As glibc 2.39 spells assert.
TEST_F(Places, ButNotOneThatIsOnlyHandedToAPrinterWhichLeavesNoCode) {
  header = R"(#include <cassert>
template <class T> void Check(T x) { x ? void(0) : __assert_fail("x", __builtin_FILE (), 1, ""); }
)";
  source = "void Run(int) {}\n";
  EXPECT_EQ(Twice(Gxx({"-c", "-O2"})), "miss hit");
  source = "void Run(int x) { Check(x); }\n";
  EXPECT_EQ(Twice(Gxx({"-c", "-O2"})), "miss miss");
}

TEST_F(Places, SoItIsWhenAFunctionTakesItsCallersName) {
  header = "constexpr int Last(const char* f = __builtin_FILE()) { return __builtin_strlen(f); }\n";
  source = "int value = Last();\n";
  EXPECT_EQ(Twice(Gxx({"-c", "-O2"})), "miss miss");
}

// A standard library's header is trusted not to compute with the name, but may have it copied.
TEST_F(Places, SoItIsWhenTheNameIsCopiedInPieces) {
  Write("include/c++/copy.h", R"(inline void Copy(char* to, const char* name = __builtin_FILE()) {
  __builtin_memcpy(to, name, __builtin_strlen(name));
})");
  header = absl::StrCat("#include \"", folder, "/include/c++/copy.h\"\n");
  source = "void Where(char* to) { Copy(to); }\n";
  EXPECT_EQ(Twice(Gxx({"-c", "-O2", "-mno-sse", "-mmemcpy-strategy=unrolled_loop:-1:noalign"})),
            "miss miss");
}

TEST_F(Places, SoItIsWhenClangNamesALambdaOrASymbolByItsPath) {
  source =
      "template <class T> int Size(T) { return sizeof __PRETTY_FUNCTION__; }\n"
      "int v = Size([] {});\n";
  EXPECT_EQ(Twice(Clang({"-c", "-O2"})), "miss miss");
  source = "static int Inner() { return 1; }\nint Outer() { return Inner(); }\n";
  EXPECT_EQ(Twice(Clang({"-c", "-funique-internal-linkage-names"})), "miss miss");
}

TEST_F(Places, ALibraryThatHoldsItsOwnNameIsNotServedUnderAnother) {
  Write("c.c", "int value;\n");
  const Words build = Gcc({"-shared", "-fPIC", "c.c", "-Wl,--default-symver", "-o"});
  EXPECT_EQ(Build(Joined(build, {"libone.so"})), "miss");
  EXPECT_EQ(Build(Joined(build, {"libtwo.so"})), "miss");
  EXPECT_EQ(Build(Joined(build, {"../libtwo.so"})), "hit");
}

TEST_F(Places, AnOptionFileMayNameThem) {
  for (const std::string expected : {"miss", "hit"}) {
    folder = files / expected;
    Write("inc/value.h", "#warning look\n");
    EXPECT_EQ(
        Build(Gcc({"@" + Write("options", "-I" + folder + "/inc"), "-fdiagnostics-color=always",
                   "-c", Write("c.c", "#include <value.h>\n")})),
        expected);
  }
}

TEST_F(Places, SoItIsInDeviceCode) {
  name = "k.cu";
  for (const char* use : {"*x = sizeof(__FILE__);", "assert(*x);"}) {
    source =
        absl::StrCat("#include <cassert>\nextern \"C\" __global__ void k(int* x) { ", use, " }\n");
    EXPECT_EQ(Twice(Nvcc({"-fatbin", "-Xfatbin=-compress-all"})), "miss miss") << use;
  }
  source = "extern \"C\" __global__ void k(int* x) { *x = VALUE; }\n";
  EXPECT_EQ(Twice(Nvcc({"-cubin", "-lineinfo"})), "miss miss");
}

TEST_F(Places, AnAssertionThatIsNeverCompiledInDoesNotMatter) {
  header = "#include <cassert>\n#define VALUE 1\ninline void Check(int x) { assert(x); }\n";
  EXPECT_EQ(Twice(Gxx({"-c"})), "miss hit");
}

TEST_F(Places, AHeaderThatIsIncludedByItsFullPathIsNotMistakenForItsTwinElsewhere) {
  const std::string first = Write("first/value.h", "#define VALUE 1\n");
  Write("second/value.h", "#define VALUE 1\n");
  Write("c.c", absl::StrCat("#include \"", first, "\"\nint value = VALUE;\n"));
  EXPECT_EQ(Build(Gcc({"-c", "-I" + folder + "/first", "c.c"})), "miss");
  Write("first/value.h", "#define VALUE 2\n");
  EXPECT_EQ(Build(Gcc({"-c", "-I" + folder + "/second", "c.c"})), "miss");
}

TEST_F(Places, TheSameCompilerUnderAnotherPrefix) {
  Write("k.ptx", ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n");
  for (const std::string expected : {"miss", "hit"}) {
    const std::string ptxas = files.Write(expected + "/triton/bin/ptxas", Slurp(Pinned("ptxas")));
    fs::permissions(ptxas, fs::perms::owner_all);
    EXPECT_EQ(Build({ptxas, "-arch=sm_80", "k.ptx", "-o", "k.cubin"}), expected);
  }
}

TEST_F(Places, AnObjectFromAnotherFolderLinksAndRuns) {
  const std::string text =
      "static __global__ void k() {}\nint main() { return (void*)k ? 7 : 0; }\n";
  for (const std::string expected : {"miss", "hit"}) {
    folder = files / expected;
    EXPECT_EQ(Run(Nvcc({"-c", Write("k.cu", text), "-o", "k.o"})), expected);
  }
  ASSERT_EQ(Execute(InFolder(Plain(Nvcc({"k.o", "-o", "k"})))).status, 0);
  EXPECT_EQ(Execute({.arguments = {folder + "/k"}}).status, 7);
}

// nvcc tells their internal symbols apart only by their paths.
TEST_F(Places, EqualSourcesInTwoFoldersStillLinkTogether) {
  for (const std::string part : {"a", "b"}) {
    const std::string path =
        Write(part + "/k.cu", "static __global__ void k() {}\nstatic void* p = (void*)k;\n");
    EXPECT_EQ(Run(Nvcc({"-dc", "-w", path, "-o", part + "/k.o"})), "miss");
  }
  Write("main.cc", "int main() {}\n");
  const Outcome link = Execute(InFolder(Plain(Nvcc({"a/k.o", "b/k.o", "main.cc", "-o", "k"}))));
  EXPECT_EQ(link.status, 0) << link.err;
}

}  // namespace
}  // namespace cujit::testing
