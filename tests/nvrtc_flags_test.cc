// Checks what cujit knows of NVRTC's flags against NVRTC's own headers and libraries.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nvrtc.h>

#include <filesystem>
#include <regex>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/options/raw_flags.h"
#include "server/options/settings.h"
#include "server/options/verbatim_flags.h"
#include "tests/support/oracle.h"
#include "tests/support/paths.h"
#include "tests/support/scratch.h"

namespace cujit::options {
namespace {

using testing::Direct;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using testing::Strings;

// The newest NVRTC among the tests' toolkits, which takes every flag of the older ones.
constexpr formats::Version kNewest = {13, 5};

std::string InNewest(std::string_view path) {
  return testing::InWheel("pip-13.5", absl::StrCat("cu13/", path));
}

absl::StatusOr<VerbatimFlags> ReadVerbatim(const Strings& flags) {
  return ReadVerbatimFlags({flags.begin(), flags.end()}, kNewest);
}

Settings ReadExtraFlags(const Strings& flags) {
  v1::CompileRequest request;
  request.mutable_options()->mutable_extra_flags()->Assign(flags.begin(), flags.end());
  return ReadSettings(request).value();
}

// The oracle's DirectNvrtc gives one kind of output. This joins all that the library has.
Direct CompileWithNewest(const std::string& source, const Strings& flags) {
  CHECK(dlopen(InNewest("lib/libnvrtc-builtins.so." + kNewest.Text()).c_str(), RTLD_NOW));
  void* const library = dlopen(InNewest("lib/libnvrtc.so.13").c_str(), RTLD_NOW);
  CHECK(library != nullptr) << dlerror();
  const auto find = [&]<typename Function>(const std::string& name, Function* /*like*/) {
    return reinterpret_cast<Function*>(dlsym(library, ("nvrtc" + name).c_str()));
  };
  nvrtcProgram program = nullptr;
  find("CreateProgram", nvrtcCreateProgram)(&program, source.c_str(), "k.cu", 0, nullptr, nullptr);
  const auto get = [&](const std::string& kind) {
    size_t size = 0;
    find("Get" + kind + "Size", nvrtcGetPTXSize)(program, &size);
    std::string bytes(size, '\0');
    if (size > 0) find("Get" + kind, nvrtcGetPTX)(program, bytes.data());
    return bytes;
  };
  std::vector<const char*> arguments = {"-arch=sm_90", "--no-cache"};
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());
  Direct direct{find("CompileProgram", nvrtcCompileProgram)(
      program, static_cast<int>(arguments.size()), arguments.data())};
  for (const char* kind : {"CUBIN", "PTX", "LTOIR", "OptiXIR", "TileIR"})
    direct.output += get(kind);
  direct.log = get("ProgramLog");
  return direct;
}

// Compiles the same files in two folders, and says whether the results differ.
bool DependsOnTheWorkingDirectory(const Strings& flags) {
  constexpr char kSource[] = R"(#include "twice.h"
    namespace { __device__ int counter; }
    __global__ void pick(float* x, int n) {
      volatile char buffer[64];
      buffer[n] = 1;
      switch (n) {
        case 0: x[0] = twice(x[1]); break;
        case 1: x[2] = x[3] + 0.f; break;
        case 2: x[4] = counter++; break;
        case 3: x[5] = buffer[n + 1]; break;
      }
      assert(n);
    }
    #ifdef __CUDACC_TILE__
    __tile_global__ void increment(int* p) { *p += 1; }
    #endif)";
  std::vector<Direct> results;
  for (int i = 0; i < 2; ++i) {
    const testing::Scratch folder;
    folder.Write("twice.h", "__device__ inline float twice(float x) { return 2 * x; }\n");
    results.push_back(testing::InAProcessOfItsOwn([&] {
      std::filesystem::current_path(folder.path());
      return CompileWithNewest(kSource, flags);
    }));
    EXPECT_EQ(results.back().code, NVRTC_SUCCESS) << results.back().log;
  }
  return results[0].output != results[1].output || results[0].log != results[1].log;
}

TEST(NvrtcFlags, EachThatAHeaderDocumentsIsKnownByBothItsNames) {
  // An entry reads "- \c --long-name=VALUE (\c -short-name)", on one line or two.
  const std::regex name(R"((?:- \\c -|\(\\c )(--?\w[\w-]*))");
  for (const std::string& path :
       {testing::InWheel("pip-12.9", "cuda_nvrtc/include/nvrtc.h"),
        testing::PinnedHeaders() + "/nvrtc.h", InNewest("include/nvrtc.h")}) {
    const std::string header = testing::Slurp(path);
    const std::string manual = header.substr(header.find("\\defgroup options"));
    int count = 0;
    for (std::sregex_iterator match(manual.begin(), manual.end(), name), end; match != end;
         ++match, ++count) {
      const RawFlag flag = ReadRawFlag(match->str(1));
      EXPECT_TRUE(flag.field != nullptr || flag.plain != nullptr) << flag.text << " in " << path;
      // Otherwise -Ofc could pass as -O with a value.
      EXPECT_EQ(flag.value, "") << flag.text;
    }
    EXPECT_GT(count, 100) << path;
  }
}

TEST(NvrtcFlags, TheWorkingDirectoryCountsExactlyWhenNvrtcWritesIt) {
  const std::vector<Strings> cases = {{"--display-error-number"},
                                      {"-err-no"},
                                      {"--modify-stack-limit=false"},
                                      {"-modify-stack-limit", "true"},
                                      // With true, NVRTC's assembler refuses NVRTC's own PTX.
                                      {"--version-ident=false"},
                                      {"-dQ", "false"},
                                      {"--jump-table-density", "0"},
                                      {"-jtd=0"},
                                      {"--device-stack-protector=true"},
                                      {"-device-stack-protector", "true"},
                                      {"--warning-as-error=reorder"},
                                      {"-Werror", "deprecated-declarations"},
                                      {"--Wreorder"},
                                      {"-Wconversion"},
                                      {"--enable-tile"},
                                      {"-tile-only"},
                                      {"--simt-only"},
                                      {"--tile-as-default-execution-space"},
                                      {"-default-tile", "-diagnose-implicit-tile-var"},
                                      {"--tile-preview=simt"},
                                      {"--ffinite-math-only"},
                                      {"-fno-signed-zeros"},
                                      {"--fmax-errors", "3"},
                                      // Flags that have fields.
                                      {"--ftz", "true"},
                                      {"--dopt", "on"},
                                      {"-lineinfo"},
                                      {"-G"}};
  for (const Strings& flags : cases) {
    SCOPED_TRACE(absl::StrJoin(flags, " "));
    const bool depends = DependsOnTheWorkingDirectory(flags);
    const VerbatimFlags verbatim = ReadVerbatim(flags).value();
    EXPECT_EQ(verbatim.records_places, depends);
    EXPECT_THAT(verbatim.flags, ElementsAreArray(flags));
    EXPECT_EQ(ReadExtraFlags(flags).records_places, depends);
  }
}

TEST(NvrtcFlags, OptixIrHoldsNoWorkingDirectoryAndIsNeverAVerbatimReply) {
  EXPECT_FALSE(DependsOnTheWorkingDirectory({"--optix-ir"}));
  EXPECT_FALSE(ReadExtraFlags({"--optix-ir"}).records_places);
  EXPECT_TRUE(absl::IsInvalidArgument(ReadVerbatim({"-optix-ir"}).status()));
}

TEST(NvrtcFlags, AnUnknownOneIsTakenToRecordTheWorkingDirectory) {
  EXPECT_TRUE(ReadVerbatim({"--no-such-flag"})->records_places);
  EXPECT_TRUE(ReadExtraFlags({"--no-such-flag"}).records_places);
}

TEST(NvrtcFlags, AnExtraFlagKeepsItsSpellingAndIsJoinedToItsValue) {
  EXPECT_THAT(
      ReadExtraFlags({"-modify-stack-limit=false", "-jtd", "50", "--ftz", "true"}).extra_flags,
      ElementsAre("-modify-stack-limit=false", "-jtd=50", "--ftz=true"));
  EXPECT_FALSE(ReadExtraFlags({"-rdc", "false"}).options.relocatable_device_code());
  EXPECT_TRUE(ReadExtraFlags({"-rdc", "true"}).options.relocatable_device_code());
  // nvJitLink has a flag of this name that takes no value.
  EXPECT_THAT(ReadExtraFlags({"-device-stack-protector", "-verbose"}).extra_flags,
              ElementsAre("-device-stack-protector", "-verbose"));
}

TEST(NvrtcFlags, AFlagIsNeverMistakenForTheValueOfTheOneBefore) {
  EXPECT_TRUE(ReadVerbatim({"-jtd", "-lineinfo"})->records_places);
  EXPECT_TRUE(absl::IsInvalidArgument(ReadVerbatim({"--tile-preview", "--time=a.csv"}).status()));
  // NVRTC refuses this, so it must reach NVRTC and not be dropped with the flag.
  EXPECT_THAT(ReadVerbatim({"--pch", "true"})->flags, ElementsAre("true"));
  EXPECT_THAT(ReadVerbatim({"--pch-verbose", "false", "-w"})->flags, ElementsAre("-w"));
  EXPECT_FALSE(ReadVerbatim({"-rdc", "true"})->records_places);
}

}  // namespace
}  // namespace cujit::options
