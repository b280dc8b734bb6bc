// nvJitLink and libNVVM through the drop-in, and what the preloaded library costs other processes.

#include <nvJitLink.h>
#include <nvvm.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/process.h"
#include "tests/bench/groups.h"
#include "tests/bench/raw_echo.h"
#include "tests/bench/table.h"
#include "tests/support/drop_in.h"
#include "tests/support/oracle.h"

namespace cujit::bench {
namespace {

using testing::Daemon;
using Strings = std::vector<std::string>;

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `name`.
#define CUJIT_FUNCTION(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(dlsym(library, #name))
// NOLINTEND(bugprone-macro-parentheses)

// What a program does for each link, from creating the handle to destroying it.
struct Linker {
  std::string Link(const Strings& inputs, bool lto) const {
    // The library's own cache is not the baseline.
    const char* options[] = {"-arch=sm_90", "-no-cache", "-lto"};
    nvJitLinkHandle handle = nullptr;
    nvJitLinkCreate(&handle, lto ? 3 : 2, options);
    for (const std::string& input : inputs) {
      CHECK_EQ(nvJitLinkAddData(handle, lto ? NVJITLINK_INPUT_LTOIR : NVJITLINK_INPUT_PTX,
                                input.c_str(), input.size(), "input"),
               NVJITLINK_SUCCESS);
    }
    CHECK_EQ(nvJitLinkComplete(handle), NVJITLINK_SUCCESS);
    size_t size = 0;
    nvJitLinkGetLinkedCubinSize(handle, &size);
    std::string cubin(size, '\0');
    nvJitLinkGetLinkedCubin(handle, cubin.data());
    nvJitLinkDestroy(&handle);
    return cubin;
  }

  void* library;
  CUJIT_FUNCTION(nvJitLinkCreate);
  CUJIT_FUNCTION(nvJitLinkAddData);
  CUJIT_FUNCTION(nvJitLinkComplete);
  CUJIT_FUNCTION(nvJitLinkGetLinkedCubinSize);
  CUJIT_FUNCTION(nvJitLinkGetLinkedCubin);
  CUJIT_FUNCTION(nvJitLinkDestroy);
};

struct IrCompiler {
  std::string Compile(const std::string& ir) const {
    const char* option = "-arch=compute_90";
    nvvmProgram program = nullptr;
    nvvmCreateProgram(&program);
    nvvmAddModuleToProgram(program, ir.data(), ir.size(), "input");
    CHECK_EQ(nvvmCompileProgram(program, 1, &option), NVVM_SUCCESS);
    size_t size = 0;
    nvvmGetCompiledResultSize(program, &size);
    std::string ptx(size, '\0');
    nvvmGetCompiledResult(program, ptx.data());
    nvvmDestroyProgram(&program);
    return ptx;
  }

  void* library;
  CUJIT_FUNCTION(nvvmCreateProgram);
  CUJIT_FUNCTION(nvvmAddModuleToProgram);
  CUJIT_FUNCTION(nvvmCompileProgram);
  CUJIT_FUNCTION(nvvmGetCompiledResultSize);
  CUJIT_FUNCTION(nvvmGetCompiledResult);
  CUJIT_FUNCTION(nvvmDestroyProgram);
};

void PrintHit(std::string_view measure, size_t input_size,
              const std::function<std::string()>& hit) {
  const RawEcho echo(input_size, hit().size());
  PrintCost(measure, "raw socket round trip", Race(10'000, hit, echo.Connect()), 2);
}

// `work(round, served)` must be new to the cache in each round.
void PrintMiss(std::string_view measure, std::string_view baseline, int rounds,
               const std::function<void(int round, bool served)>& work) {
  int ours = 0;
  int theirs = 0;
  PrintCost(measure, baseline,
            Race(rounds, [&] { work(ours++, true); }, [&] { work(theirs++, false); }), 1.1);
}

void Links(const Daemon& daemon) {
  constexpr int kFunctions = 19;
  constexpr int kRounds = 9;
  const std::string path = testing::LibraryOf("nvJitLinkVersion");
  const Linker served{testing::LoadDropIn(daemon, path)};
  const Linker direct{dlopen(path.c_str(), RTLD_NOW)};

  const Strings small = {testing::MakePtx(testing::kSaxpy)};
  PrintHit("nvJitLink hit, one small PTX", small[0].size(),
           [&] { return served.Link(small, false); });
  PrintMiss("nvJitLink miss, one small PTX", "nvJitLink, warm", 41, [&](int round, bool ours) {
    (ours ? served : direct).Link({absl::StrCat(small[0], "// ", round, "\n")}, /*lto=*/false);
  });

  Strings modules;
  std::string declarations;
  std::string calls;
  for (int i = 0; i < kFunctions; ++i) {
    modules.push_back(testing::MakeLtoIr(
        absl::StrFormat("__device__ float f%d(float x) { return sinf(x) * expf(x + %d); }", i, i)));
    absl::StrAppend(&declarations, "extern __device__ float f", i, "(float);\n");
    absl::StrAppend(&calls, "*x = f", i, "(*x);\n");
  }
  std::vector<Strings> links(kRounds, modules);
  for (int i = 0; i < kRounds; ++i)
    links[i].push_back(testing::MakeLtoIr(
        absl::StrCat(declarations, "__global__ void k", i, "(float* x) {", calls, "}")));
  PrintMiss(
      "nvJitLink miss, LTO of 20 modules", "nvJitLink, warm", kRounds,
      [&](int round, bool ours) { (ours ? served : direct).Link(links[round], /*lto=*/true); });
  CHECK(served.Link(links[0], true) == direct.Link(links[0], true));
  PrintSpeedUp(
      "nvJitLink hit, LTO of 20 modules", "nvJitLink, warm",
      Race(
          kRounds, [&] { served.Link(links[0], true); }, [&] { direct.Link(links[0], true); }),
      50);
}

void IrCompiles(const Daemon& daemon) {
  const std::string path = testing::LibraryOf("nvvmVersion");
  const IrCompiler served{testing::LoadDropIn(daemon, path)};
  const IrCompiler direct{dlopen(path.c_str(), RTLD_NOW)};
  const std::string ir = testing::TestData("exp.ll");
  PrintHit("libNVVM hit, one small module", ir.size(), [&] { return served.Compile(ir); });
  PrintMiss("libNVVM miss, one small module", "libNVVM, warm", 41, [&](int round, bool ours) {
    (ours ? served : direct).Compile(absl::StrCat(ir, "; ", round, "\n"));
  });
}

void Start(const std::string& measure, const Strings& command, int rounds, int most_milliseconds) {
  const auto run = [&](const std::string& preload) {
    Reap(*Spawn({.arguments = command,
                 .environment = Strings{"LD_PRELOAD=" + preload},
                 .descriptors = {-1, -1, -1}}));
  };
  const std::string preload = testing::Runfile("deploy/libexec/cujit/libcujit_preload.so");
  const Pair seconds = Race(rounds, [&] { run(preload); }, [&] { run(""); });
  const double later = seconds.ours - seconds.baseline;
  PrintRow(measure, Time(seconds.ours), "without cujit: " + Time(seconds.baseline),
           Time(std::max(later, 0.0)) + " later",
           absl::StrCat("at most ", most_milliseconds,
                        later * 1e3 <= most_milliseconds ? " ms" : " ms, **missed**"));
}

}  // namespace

void Libraries() {
  const Daemon daemon;
  Links(daemon);
  IrCompiles(daemon);
  CHECK_EQ(daemon.Stats().fallbacks().ByteSizeLong(), 0U);
  Start("a process that never compiles (`ls`)", {"/bin/ls", "-d", "/"}, /*rounds=*/1000, 1);
  Start("Python's start", {testing::Pinned("python"), "-c", ""}, /*rounds=*/300, 2);
}

}  // namespace cujit::bench
