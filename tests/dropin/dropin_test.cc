// A program gets from the drop-in exactly what it gets from its own NVRTC.

#include <filesystem>
#include <list>

#include "tests/dropin/programs.h"
#include "tests/support/cupy.h"
#include "tests/support/fake_driver.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;
using DropIn = Programs;

TEST_F(DropIn, EveryOutputIsTheRealLibrarysAsAMissAndAsAHit) {
  files.Write("inc/scale.h", "#define SCALE 3\n");
  files.Write(
      "memory/given.h",
      "template <int N> __global__ void put(int* x) { int unused; *x = N * SCALE; assert(*x); }\n");
  files.Write("t.cu",
              "// caf\xe9\n#include <scale.h>\n#include \"given.h\"\n__device__ const char* file = "
              "__FILE__;\n");
  const Words common = {"header=memory/given.h", "expression=put<2>", "expression=put<1 + 1>",
                        "flag=-I", "flag=inc"};
  const std::vector<Words> cases = {
      {},
      {"name="},
      {"name=inc/other.cu", "flag=-arch=sm_90a"},
      {"flag=-arch=compute_80", "flag=-rdc=true"},
      {"flag=-arch=sm_90", "flag=-dlto"},
      {"flag=-arch=sm_80", "flag=-arch=sm_90", "flag=-maxrregcount=16"},
      {"flag=--std=c++20", "flag=--use_fast_math", "flag=-w"}};
  for (Words steps : cases) {
    steps.insert(steps.end(), common.begin(), common.end());
    steps.insert(steps.end(), {"facts", "compile=t.cu", "compile=t.cu"});
    EXPECT_TRUE(Contains(ExpectSame(Caller(steps)), "name 0 _Z3putILi2EEvPi"));
  }
  ExpectSame(Caller({"flag=-arch=sm_90", "flag=-lineinfo", "compile=k.cu"}));
  ExpectSame(Caller({"flag=-arch=sm_90", "flag=-G", "compile=k.cu"}));
  EXPECT_EQ(Fallbacks(), "");
  EXPECT_EQ(daemon.Stats().compiles(), cases.size() + 1);  // No name and an empty one are the same.
}

TEST_F(DropIn, ItKeepsNvrtcsVerdictOnTextAndAddsNoHeader) {
  files.Write("bom.cu", "\xef\xbb\xbf" + std::string(kSaxpy));
  files.Write("bom_header.cu", "#include \"bom.cu\"\n");
  files.Write("half.cu", "#include <cuda_fp16.h>\n");
  for (const char* step : {"compile=bom.cu", "compile=half.cu"})
    EXPECT_TRUE(Contains(ExpectSame(Caller({step})), "NVRTC_ERROR_COMPILATION"));
  ExpectSame(Caller({"compile=bom_header.cu"}));
  ExpectSame(Caller({"flag=-arch=sm90", "compile=k.cu"}));
  ExpectSame(Caller({"header=k.cu", "header=k.cu", "flag=", "compile=k.cu"}));
}

TEST_F(DropIn, AProcessThatOnlyHitsLoadsNoSecondLibraryNoDriverAndNoThread) {
  const FakeDriver driver("13000 90");
  environment.push_back("LD_LIBRARY_PATH=" + fs::path(driver.path()).parent_path().native());
  EXPECT_TRUE(Execute(Served(Caller({"facts", "compile=k.cu", "compile=k.cu", "loaded"})))
                  .out.ends_with("libnvrtc 1, libcuda 0, threads 1\n"));
  EXPECT_EQ(driver.Events(), "");
  EXPECT_EQ(daemon.Stats().hits(), 1);
}

TEST_F(DropIn, ACallersCacheFlagsDoNotDefeatSharing) {
  const std::string plain = ExpectSame(Caller({"compile=k.cu"}));
  for (const Words& flags :
       {Words{"flag=--no-cache"}, Words{"flag=--pch", "flag=--pch-dir=" + files.path()},
        Words{"flag=-pch", "flag=--pch-dir", "flag=."}}) {
    Words steps = flags;
    steps.emplace_back("compile=k.cu");
    EXPECT_EQ(Execute(Served(Caller(steps))).out, plain);
  }
  EXPECT_EQ(daemon.Stats().hits(), 3);
  EXPECT_TRUE(Contains(ExpectSame(Caller({"flag=--pch", "flag=--pch-dir=nowhere", "compile=k.cu"})),
                       "invalid PCH directory"));
}

TEST_F(DropIn, ItIsSafeWithThreadsForksAndClosedDescriptors) {
  files.Write("other.cu", Numbered(1));
  ExpectSame(Caller(
      {"compile=k.cu", "close", "compile=k.cu", "fork=8", "threads=other.cu", "compile=other.cu"}));
  EXPECT_EQ(daemon.Stats().compiles(), 2);
  EXPECT_EQ(daemon.Stats().requests(), 2 + 9 * 9);
}

TEST_F(DropIn, CupysRequestsAreSharedThoughEachHasItsOwnDeletedFolder) {
  Words steps;
  for (const std::string& flag : CupyFlags()) steps.push_back("flag=" + flag);
  for (int i = 0; i < 4; ++i) {
    files.Write(absl::StrCat(i, ".cu"), CupyKernel(i * 7));
    steps.push_back(absl::StrCat("compile=", i, ".cu"));
  }
  const auto named = [&](int process) {
    Words all = steps;
    all.insert(all.begin(), absl::StrCat("name=", files / "tmp", process, "/0123abcd.cubin.cu"));
    return Caller(all);
  };
  environment.emplace_back("CUJIT_QUEUE_MS=0");
  std::list<Child> processes;
  for (int i = 0; i < 8; ++i) processes.emplace_back(Served(named(i)));
  const Outcome plain = Execute(Plain(named(8)));
  EXPECT_EQ(plain.status, 0) << plain.out;
  for (Child& process : processes) EXPECT_EQ(process.Wait().out, plain.out);
  EXPECT_EQ(daemon.Stats().compiles(), 4);
  EXPECT_GT(daemon.Stats().pch().used(), 0);
  EXPECT_EQ(Fallbacks(), "");
}

TEST_F(DropIn, TheResultComesFromTheBuildThatTheProgramWouldLoad) {
  files.Write("build.cu", "__device__ int build = __CUDACC_VER_BUILD__;");
  const Words program = Caller({"compile=build.cu"});
  const std::string pinned = ExpectSame(program);
  environment.push_back("LD_PRELOAD=" + OtherToolkit("conda-13.0.48/lib/libnvrtc.so.13"));
  const std::string other = ExpectSame(program);
  EXPECT_NE(other, pinned);
  environment.clear();
  EXPECT_EQ(
      Execute(Served(program, {"--nvrtc", OtherToolkit("conda-13.0.48/lib/libnvrtc.so.13")})).out,
      other);
  // The variable works by itself too.
  Words named = program;
  named.insert(named.begin(),
               {"env", "CUJIT_NVRTC=" + OtherToolkit("conda-13.0.48/lib/libnvrtc.so.13")});
  EXPECT_EQ(Execute(Served(named)).out, other);
  EXPECT_EQ(daemon.Stats().compiles(), 2);
  EXPECT_EQ(daemon.Stats().hits(), 2);
}

TEST_F(DropIn, CudaBindingsAndCudaCoreUseTheirOwnEnvironmentsNvrtc) {
  files.Write("value.h", "#define VALUE __CUDACC_VER_MINOR__\n");
  files.Write("my venv/pyvenv.cfg",
              "home = " + PinnedToolkit() + "/bin\ninclude-system-site-packages = false\n");
  fs::create_directories(files / "my venv/bin");
  fs::create_symlink(Pinned("python"), files / "my venv/bin/python");
  fs::create_directory_symlink(OtherToolkit("pip-13.5/lib"), files / "my venv/lib");
  environment = {"PYTHONPATH=" + SitePackages("python"), "PYTHONDONTWRITEBYTECODE=1",
                 "CONDA_PREFIX=" + PinnedToolkit()};
  EXPECT_TRUE(
      Contains(ExpectSame({"my venv/bin/python", Runfile("tests/dropin/program.py")}), "13, 5)"));
  EXPECT_TRUE(
      Contains(ExpectSame({Pinned("python"), Runfile("tests/dropin/program.py")}), "13, 0)"));
  EXPECT_EQ(daemon.Stats().compiles(), 6);
  EXPECT_EQ(Fallbacks(), "");
}

TEST_F(DropIn, PythonThatAsksTheLoaderGetsTheLoadersAndNotPathfinders) {
  environment = {"CONDA_PREFIX=" + InWheel("pip-13.5", "cu13")};
  EXPECT_EQ(ExpectSame({Pinned("python"), "-c", R"(
import ctypes
major, minor = ctypes.c_int(), ctypes.c_int()
ctypes.CDLL("libnvrtc.so.13").nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
print(major.value, minor.value)
)"}),
            "13 0\n");
}

TEST_F(DropIn, ACopyOnARelativePathOrUnderAnotherNameIsStillTheProgramsOwn) {
  const auto patch = [&](Words arguments) {
    arguments.insert(arguments.begin(), Pinned("patchelf"));
    ASSERT_EQ(Execute(Plain(arguments)).status, 0);
  };
  const std::string newer = InWheel("pip-13.5", "cu13/lib");
  fs::copy_file(Runfile("tests/dropin/caller"), files / "caller");
  fs::permissions(files / "caller", fs::perms::owner_all);
  fs::create_directory_symlink(newer, files / "relative");
  patch({"--set-rpath", "relative:.", "caller"});
  environment = {"PWD=" + files.path(), "CUDA_HOME=" + PinnedToolkit()};
  EXPECT_TRUE(ExpectSame({"./caller", "chdir=/", "facts"}).starts_with("version 13.5"));

  patch({"--set-soname", "libnvrtc-0a1b2c3d.so.13", "--output", "libnvrtc-0a1b2c3d.so.13",
         newer + "/libnvrtc.so.13"});
  patch({"--replace-needed", "libnvrtc.so.13", "libnvrtc-0a1b2c3d.so.13", "caller"});
  fs::remove(files / "relative");
  EXPECT_TRUE(ExpectSame({"./caller", "facts"}).starts_with("version 13.5"));
}

TEST_F(DropIn, AClosedStandardOutputDoesNotBecomeItsSocket) {
  const Outcome outcome = Execute(
      Served({"sh", "-c", "exec \"$0\" facts compile=k.cu >&-", Runfile("tests/dropin/caller")},
             {"--nvrtc", PinnedToolkit() + "/lib/libnvrtc.so.13"}));
  EXPECT_EQ(outcome.status, 2);  // It could not write.
  EXPECT_EQ(daemon.Stats().misses(), 1);
}

TEST_F(DropIn, ACuda12LibraryThatIsOpenedByItsPathIsServed) {
  const Words program = {Pinned("python"), "-c", R"(
import ctypes, os
try: nvrtc = ctypes.CDLL("libnvrtc.so.12", mode=os.RTLD_NOLOAD)
except OSError: nvrtc = ctypes.CDLL(os.environ["CONDA_PREFIX"] + "/lib/libnvrtc.so.12")
program, size, data = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.create_string_buffer(1 << 16)
nvrtc.nvrtcCreateProgram(ctypes.byref(program), open("k.cu", "rb").read(), None, 0, None, None)
print(nvrtc.nvrtcCompileProgram(program, 2, (ctypes.c_char_p * 2)(b"-arch=sm_61", b"-dlto")))
print(nvrtc.nvrtcGetNVVMSize(program, ctypes.byref(size)), nvrtc.nvrtcGetNVVM(program, data), data.raw[:size.value].hex())
)"};
  environment = {"CONDA_PREFIX=" + OtherToolkit("conda-12.4")};
  EXPECT_TRUE(ExpectSame(program).starts_with("0\n0 0 ed434e7f"));
  EXPECT_EQ(daemon.Stats().compiles(), 1);
}

}  // namespace
}  // namespace cujit::testing
