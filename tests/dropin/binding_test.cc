// A program binds under `cujit run` just the libraries that it binds without.

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "tests/dropin/programs.h"

namespace cujit::testing {
namespace {

std::string Binutil(const std::string& name) { return Pinned("x86_64-conda-linux-gnu-" + name); }

// Compiles for a virtual target and prints the release in the PTX.
constexpr char kSayRelease[] = R"(
#include <nvrtc.h>
#include <stdio.h>
#include <string.h>
static nvrtcResult (*volatile compile)(nvrtcProgram, int, const char* const*) = nvrtcCompileProgram;
void SayRelease(void) {
  static char ptx[9999];
  nvrtcProgram program;
  const char* arch = "-arch=compute_90";
  nvrtcCreateProgram(&program, "__global__ void k() {}", "k.cu", 0, 0, 0);
  compile(program, 1, &arch);
  nvrtcGetPTX(program, ptx);
  nvrtcDestroyProgram(&program);
  printf("%.12s\n", strstr(ptx, "release"));
}
)";

// `load(path)` gives a function that compiles a source with that NVRTC, and gives code and PTX.
constexpr char kPythonLoader[] = R"(
import ctypes, os, sys
def load(path):
    nvrtc = ctypes.CDLL(path)
    def compile(source, *flags):
        program, ptx = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 16)
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None)
        code = nvrtc.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*flags))
        nvrtc.nvrtcGetPTX(program, ptx)
        return code, ptx.value
    return compile
)";

class Binding : public Programs {
 protected:
  // Builds `name` from C, with the pinned NVRTC within reach.
  std::string Build(const std::string& name, const std::string& source, Words flags) const {
    const std::string lib = PinnedToolkit() + "/lib";
    flags.insert(flags.begin(), {Binutil("gcc"), files.Write(name + ".c", source), "-o", name,
                                 "-I" + PinnedHeaders(), "-L" + lib, "-Wl,-rpath," + lib});
    const Outcome built = Execute({.arguments = flags, .folder = files.path()});
    EXPECT_EQ(built.status, 0) << built.err;
    return files / name;
  }
  static Words Python(const std::string& script, const Words& arguments = {}) {
    Words words = {Pinned("python"), "-I", "-c", kPythonLoader + script};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return words;
  }

  const std::string pinned = PinnedToolkit() + "/lib/libnvrtc.so.13";
  const std::string older = OtherToolkit("conda-12.4/lib/libnvrtc.so.12");
  const std::string newer = InWheel("pip-13.5", "cu13/lib/libnvrtc.so.13");
  const std::string says_release = std::string(kSayRelease) + "int main(void) { SayRelease(); }";
};

TEST_F(Binding, EveryWayOfLinkingIsServed) {
  const std::vector<Words> ways = {
      {"-Wl,-z,lazy"}, {"-Wl,-z,now"}, {"-fno-plt"}, {"-fno-pie", "-no-pie"}};
  for (Words flags : ways) {
    flags.emplace_back("-lnvrtc");
    EXPECT_EQ(ExpectSame({Build("program", says_release, flags)}), "release 13.0\n");
  }
  const std::string plug_in = Build("plug-in.so", kSayRelease, {"-shared", "-fPIC", "-lnvrtc"});
  for (const char* mode : {"os.RTLD_LOCAL", "os.RTLD_GLOBAL", "os.RTLD_DEEPBIND"})
    ExpectSame(
        Python(absl::StrCat("ctypes.CDLL(sys.argv[1], ", mode, ").SayRelease()"), {plug_in}));
  EXPECT_EQ(daemon.Stats().requests(), ways.size() + 3);
  EXPECT_EQ(Fallbacks(), "");
}

TEST_F(Binding, EachOfSeveralBuildsInOneProcessAnswersForItself) {
  const Words program = Python(
      "for compile in [load(path) for path in sys.argv[1:]]: print(compile('__device__ int x;'))",
      {pinned, newer, older});
  const std::string out = ExpectSame(program);
  for (const char* release : {"release 13.0", "release 13.5", "release 12.4"})
    EXPECT_TRUE(Contains(out, release));
  EXPECT_EQ(daemon.Stats().compiles(), 3);
  EXPECT_EQ(Fallbacks(), "");
}

TEST_F(Binding, TheBuiltinsThatTheProgramHasLoadedArePartOfItsBuild) {
  ExpectSame(Python("ctypes.CDLL(sys.argv[1]); print(load(sys.argv[2])('__device__ int x;'))",
                    {OtherToolkit("conda-13.0.48/lib/libnvrtc-builtins.so.13.0"), pinned}));
  EXPECT_EQ(Fallbacks(), "no_toolkit: 1");
}

TEST_F(Binding, FunctionsOfTheSameNamesThatAreTheProgramsOwnStayItsOwn) {
  const std::string own = Build("libown.so", R"(
#include <stdio.h>
int nvrtcCompileProgram(void* program, int count, char** flags) { return 42; }
void Use(void) { printf("%d\n", nvrtcCompileProgram(0, 0, 0)); })",
                                {"-shared", "-fPIC"});
  const std::string program = Build("program", "void Use(void); int main(void) { Use(); }",
                                    {own, "-Wl,--no-as-needed", "-lnvrtc"});
  EXPECT_EQ(ExpectSame({program}), "42\n");
  EXPECT_EQ(ExpectSame(Python("print(hasattr(ctypes.CDLL(None), 'nvrtcVersion'))")), "False\n");
}

// CuPy and cuda.pathfinder find the rest of the toolkit that way.
TEST_F(Binding, AFunctionStillLiesInItsLibrary) {
  const std::string program = Build("program", R"(
#define _GNU_SOURCE
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>
int main(void) {
  Dl_info info;
  dladdr(nvrtcCompileProgram, &info);
  printf("%s %s %d\n", info.dli_fname, info.dli_sname,
         dlsym(RTLD_DEFAULT, "nvrtcCompileProgram") == nvrtcCompileProgram);
})",
                                    {"-fPIE", "-pie", "-lnvrtc", "-ldl"});
  EXPECT_EQ(ExpectSame({program}), pinned + " nvrtcCompileProgram 1\n");
}

TEST_F(Binding, ALibraryCanBeClosedAndOpenedAgain) {
  ExpectSame(Python(R"(
import _ctypes
for _ in range(2):
    print(load(sys.argv[1])("__device__ int x;"))
    handle = ctypes.CDLL(sys.argv[1])._handle
    _ctypes.dlclose(handle), _ctypes.dlclose(handle)
)",
                    {pinned}));
  EXPECT_EQ(daemon.Stats().hits(), 1);
}

TEST_F(Binding, ReplacingOrRemovingTheToolkitChangesNothingForARunningProgram) {
  const Words program = Python(R"(
import shutil, tempfile
folder = tempfile.mkdtemp(dir=".")
for name in ["libnvrtc.so.13", "libnvrtc-builtins.so.13.0"]:
    shutil.copy(os.path.join(sys.argv[1], name), folder)
compile = load(os.path.abspath(folder + "/libnvrtc.so.13"))
print(compile("__device__ int first;"))
shutil.copy(sys.argv[2], folder + "/new")
os.rename(folder + "/new", folder + "/libnvrtc.so.13")
print(compile("__device__ int second;"))
shutil.rmtree(folder)
print(compile("__device__ int third;"), compile("__device__ int fourth;", b"--optix-ir"))
)",
                               {OtherToolkit("conda-13.0.48/lib"), newer});
  EXPECT_TRUE(Contains(ExpectSame(program), "V13.0.48"));
}

TEST_F(Binding, AProgramWithNoDescriptorLeftStillCompiles) {
  const std::string out = ExpectSame(Python(R"(
import resource
compile = load(sys.argv[1])
compile("")
resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
print(compile("__device__ int x;", b"--optix-ir"))
)",
                                            {pinned}));
  EXPECT_TRUE(out.starts_with("(0, "));
}

TEST_F(Binding, AForkThatRunsNoHandlersSharesNoConnection) {
  const Outcome outcome = Execute(Served(Python(R"(
compile = load(sys.argv[1])
def right(number): return b"%d" % number in compile("__device__ int x = %d;" % number)[1]
right(70001), right(70002)
child = ctypes.CDLL(None).syscall(57)
wrong = sum(not right(70001 if child else 70002) for _ in range(1000))
if not child: os._exit(wrong > 0)
print(wrong, os.waitpid(child, 0)[1])
)",
                                                {pinned})));
  EXPECT_EQ(outcome.out, "0 0\n") << outcome.err;
  EXPECT_EQ(daemon.Stats().hits(), 2000);
}

TEST_F(Binding, SanitizedProgramsAndThoseWithMuchThreadLocalStorageRun) {
  // tools/sanitize.sh preloads a sanitizer of its own.
  if (!GetEnv("LD_PRELOAD").empty()) GTEST_SKIP() << "the drop-in is itself sanitized";
  environment.emplace_back("ASAN_OPTIONS=detect_leaks=0");
  const std::string storage =
      Build("libstorage.so",
            "__thread char storage[1 << 16] __attribute__((tls_model(\"initial-exec\"))); "
            "char* Use(void) { return storage; }",
            {"-shared", "-fPIC"});
  for (const std::string& flag :
       {std::string("-fsanitize=address"), std::string("-fsanitize=undefined"), storage}) {
    const std::string plain =
        Build("plain", "int puts(const char*); int main(void) { puts(\"ok\"); }",
              {"-Wl,--no-as-needed", flag});
    EXPECT_EQ(ExpectSame({"sh", "-c", plain}), "ok\n");
    ExpectSame({Build("program", says_release, {"-Wl,--no-as-needed", flag, "-lnvrtc"})});
  }
  const std::string sanitized = Build("program", says_release, {"-fsanitize=address", "-lnvrtc"});
  EXPECT_EQ(Execute(Served({sanitized}, {"--nvrtc", newer})).out, "release 13.5\n");
  EXPECT_EQ(daemon.Stats().requests(), 4);
}

TEST_F(Binding, ItWorksWithGlibc228) {
  const std::string glibc = PinnedToolkit() + "/x86_64-conda-linux-gnu/sysroot/lib64";
  Words program = Caller({"compile=k.cu", "threads=k.cu", "fork=1", "compile=k.cu"});
  program.insert(program.begin(), {glibc + "/ld-2.28.so", "--library-path", glibc});
  ExpectSame(program);
  EXPECT_EQ(daemon.Stats().hits(), 10);
  // That loader has no dlopen for a program that is not linked with libdl.
  program.resize(3);
  program.push_back(Build("plain", "int puts(const char*); int main(void) { puts(\"ok\"); }", {}));
  EXPECT_EQ(ExpectSame(program), "ok\n");
}

// The last word of each line of `readelf OPTION FILE` that holds `mark` and is of a definition.
std::set<std::string> ReadElf(const std::string& option, const std::string& name,
                              std::string_view mark) {
  std::set<std::string> words;
  const std::string out = Execute({.arguments = {Binutil("readelf"), "-W", option,
                                                 Runfile("deploy/libexec/cujit/" + name)}})
                              .out;
  for (const std::string_view line : absl::StrSplit(out, '\n')) {
    if (absl::StrContains(line, mark) && !absl::StrContains(line, " UND "))
      words.emplace(line.substr(line.rfind(' ') + 1));
  }
  return words;
}

TEST(DropInFile, ExportsOneNameAndNeedsOnlyTheCLibrary) {
  using Names = std::set<std::string>;
  EXPECT_EQ(ReadElf("--dyn-syms", "libcujit_preload.so", " GLOBAL "), Names{"__gmon_start__"});
  EXPECT_EQ(ReadElf("-d", "libcujit_preload.so", "NEEDED"), Names());
  EXPECT_EQ(ReadElf("--dyn-syms", "libcujit_dropin.so", " DEFAULT "), Names{"cujit_attach"});
  EXPECT_EQ(ReadElf("-d", "libcujit_dropin.so", "NEEDED"),
            (Names{"[ld-linux-x86-64.so.2]", "[libc.so.6]", "[libdl.so.2]", "[libpthread.so.0]"}));
}

}  // namespace
}  // namespace cujit::testing
