// Results are loaded and run, and their numbers checked. Skipped where there is no GPU.

#include "tests/gpu/gpu.h"

#include <cmath>
#include <numeric>

#include "tests/support/daemon.h"

namespace cujit::testing {
namespace {

using Numbers = std::vector<float>;

constexpr char kByDriver[] = "linker: BACKEND_DRIVER";

// For this node's GPU.
v1::CompileRequest ForGpu(const std::vector<std::string>& inputs, const std::string& options = "",
                          const std::string& rest = "") {
  return Request(inputs, "arch: '' " + options, rest);
}

class Gpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (const std::string why = WhyNoGpu(); !why.empty()) GTEST_SKIP() << why;
    daemon.emplace(Daemon::Options{.driver = ""});
  }

  std::string Part(const std::string& source, const std::string& kind) const {
    return daemon->Make(ForGpu({source}, "relocatable_device_code: true", "output: KIND_" + kind));
  }
  static void ExpectDoubles(const std::string& cubin) {
    EXPECT_EQ(Launch(cubin, "apply", {1, -2.5, 30}), (Numbers{2, -5, 60}));
  }

  std::optional<Daemon> daemon;
};

TEST_F(Gpu, SourceWithToolkitHeadersRunsAsAMissAndAsAHit) {
  const v1::CompileRequest request = ForGpu({R"(
#include <cub/block/block_reduce.cuh>
#include <cuda_fp16.h>
extern "C" __global__ void total(float* x) {
  __shared__ cub::BlockReduce<float, 64>::TempStorage storage;
  const float sum = cub::BlockReduce<float, 64>(storage).Sum(__half2float(__half(x[threadIdx.x]) * __half(2)));
  if (threadIdx.x == 0) *x = sum;
})"});
  Numbers numbers(64);
  std::iota(numbers.begin(), numbers.end(), 1);
  for (int i = 0; i < 2; ++i)
    EXPECT_EQ(Launch(daemon->Make(request), "total", numbers).at(0), 64 * 65);
  EXPECT_EQ(daemon->Stats().hits(), 1);
}

TEST_F(Gpu, EveryPairOfFormatsLinksAndRuns) {
  for (const char* caller : {"PTX", "LTOIR", "CUBIN"}) {
    for (const char* callee : {"PTX", "LTOIR", "CUBIN"}) {
      SCOPED_TRACE(std::string(caller) + " calls " + callee);
      ExpectDoubles(daemon->Make(ForGpu({Part(kCaller, caller), Part(kCallee, callee)})));
    }
  }
  ExpectDoubles(daemon->Make(ForGpu({kCaller, kCallee})));
  ExpectDoubles(daemon->Make(ForGpu({kCaller, TestData("callee.fatbin")})));
}

TEST_F(Gpu, AFatbinRunsFromItsCubinOrElseFromItsPtx) {
  constexpr char kTellsItsTarget[] =
      R"(extern "C" __global__ void which(float* x) { *x = __CUDA_ARCH__; })";
  const std::string own = daemon->Capabilities().default_arch();
  const auto run = [&](const std::string& targets, const std::string& options = "") {
    return Launch(daemon->Make(Request({kTellsItsTarget}, "arch: '" + targets + "' " + options)),
                  "which", {0});
  };
  EXPECT_EQ(run("sm_75,compute_75," + own + ",sm_120"), Numbers{10 * std::stof(own.substr(3))});
  EXPECT_EQ(run("compute_75,sm_121", "max_register_count: 32 fma: false lineinfo: true"),
            Numbers{750});
  ExpectDoubles(daemon->Make(
      Request({kCaller, kCallee}, "link_time_optimization: true arch: 'sm_75," + own + "'")));
  ExpectDoubles(
      daemon->Make(ForGpu({kCaller, daemon->Make(Request({kCallee}, "arch: 'lto_75,lto_121'"))})));
}

TEST_F(Gpu, AKernelsResourcesAreThoseThatTheDriverFinds) {
  constexpr char kDynamic[] = R"(
extern __shared__ float dynamic[];
extern "C" __global__ void grows(float* x) { *x = dynamic[threadIdx.x]; })";
  for (const auto& inputs :
       {std::vector<std::string>{kResourceful}, {kDynamic}, {kResourceful, kSaxpy}}) {
    const Reply reply = daemon->Compile(ForGpu(inputs, "max_register_count: 32"));
    ASSERT_TRUE(Succeeds(reply));
    ASSERT_FALSE(reply->kernels().empty());
    for (const v1::Kernel& kernel : reply->kernels()) {
      const std::vector<uint32_t> ours = {kernel.registers(), kernel.shared_bytes(),
                                          kernel.constant_bytes(), kernel.local_bytes()};
      EXPECT_EQ(std::vector<int>(ours.begin(), ours.end()),
                ResourcesOf(reply->binary(), kernel.name()))
          << kernel.name();
    }
  }
}

TEST_F(Gpu, TheDriverLinksAndHoldsItsContextOnlyMeanwhile) {
  constexpr size_t kContextAtLeast = 100 << 20;
  const size_t free_before = FreeGpuBytes();
  EXPECT_FALSE(daemon->Capabilities().gpus().empty());
  const v1::CompileRequest request =
      ForGpu({Part(kCaller, "PTX"), Part(kCallee, "PTX")}, "", kByDriver);
  EXPECT_EQ(daemon->CanLink(request).route(), v1::ROUTE_DRIVER);
  EXPECT_LT(free_before, FreeGpuBytes() + kContextAtLeast);

  const Reply reply = daemon->Compile(request);
  ASSERT_TRUE(Succeeds(reply));
  EXPECT_GT(free_before, FreeGpuBytes() + kContextAtLeast);
  EXPECT_EQ(reply->backend(), v1::BACKEND_DRIVER);
  ExpectDoubles(reply->binary());
  ExpectDoubles(daemon->Make(ForGpu({kCaller, kCallee}, "lineinfo: true", kByDriver)));
  ExpectDoubles(daemon->Make(ForGpu({Part(kCaller, "PTX"), Part(kCallee, "PTX")},
                                    "lineinfo: true max_register_count: 32 optimization_level: 2",
                                    kByDriver)));
  ExpectDoubles(daemon->Make(ForGpu({kCaller, TestData("callee.fatbin")}, "", kByDriver)));
  EXPECT_TRUE(Eventually([&] { return free_before < FreeGpuBytes() + kContextAtLeast; }));
}

TEST_F(Gpu, TheDriverLinksForOtherTargets) {
  for (const std::string arch : {"sm_75", "sm_90a", "sm_100f", "sm_120"}) {
    const v1::Image image = daemon->Inspect(
        daemon->Make(Request({kCaller, kCallee}, "arch: '" + arch + "'", kByDriver)));
    EXPECT_TRUE(!image.arch().empty() && arch.starts_with(image.arch())) << image.arch();
  }
}

TEST_F(Gpu, TheDriversFalseSuccessesAreCaught) {
  const std::string caller = Part(kCaller, "PTX");
  const std::string other =
      Part("extern \"C\" __device__ float twice(float x) { return 3 * x; }", "PTX");
  for (int i = 0; i < 3; ++i)
    EXPECT_TRUE(IsRejected(daemon->Compile(ForGpu({caller}, "", kByDriver)), "twice"));
  EXPECT_TRUE(IsRejected(
      daemon->Compile(ForGpu({caller, Part(kCallee, "PTX"), other}, "", kByDriver)), "twice"));
  EXPECT_TRUE(Succeeds(daemon->Compile(ForGpu(
      {Part("extern \"C\" __global__ void k(int** p) { *p = new int; assert(*p); printf(\"hi\"); }",
            "PTX")},
      "", kByDriver))));
}

TEST_F(Gpu, LibdeviceComputesOnEitherLinker) {
  for (const char* file : {"needs_libdevice.ptx", "exp.ll", "exp.bc"}) {
    const std::string code = TestData(file);
    for (const char* linker : {"linker: BACKEND_NVJITLINK", kByDriver}) {
      SCOPED_TRACE(std::string(file) + ", " + linker);
      EXPECT_FLOAT_EQ(Launch(daemon->Make(ForGpu({code}, "", linker)), "exp_in_place", {2}).at(0),
                      std::exp(2.F));
      // exp(-100) is a denormal.
      EXPECT_GT(Launch(daemon->Make(ForGpu({code}, "", linker)), "exp_in_place", {-100}).at(0), 0);
      EXPECT_EQ(
          Launch(daemon->Make(ForGpu({code}, "ftz: true", linker)), "exp_in_place", {-100}).at(0),
          0);
    }
  }
}

TEST_F(Gpu, TheMixedRouteRunsOrNamesTheSymbol) {
  const Daemon old({.toolkits = {OtherToolkit("conda-12.4")}, .driver = ""});
  const v1::Driver driver = old.Capabilities().driver();
  if (driver.version() < "13.0")
    GTEST_SKIP() << "the driver, " << driver.version() << ", cannot read the pinned toolkit's PTX";
  const auto old_ltoir = [&](const char* source) {
    return old.Make(ForGpu({source}, "", "output: KIND_LTOIR"));
  };
  const v1::CompileRequest request = ForGpu({old_ltoir(kCaller), Part(kCallee, "PTX")});
  EXPECT_EQ(old.CanLink(request).route(), v1::ROUTE_MIXED);
  ExpectDoubles(old.Make(request));
  const Reply reverse = old.Compile(ForGpu({Part(kCaller, "PTX"), old_ltoir(kCallee)}));
  EXPECT_TRUE(IsRejected(reverse, "twice"));
  EXPECT_TRUE(IsRejected(reverse, "the mixed route"));
}

TEST_F(Gpu, TheExampleRuns) {
  const Outcome outcome =
      Execute({.arguments = {Runfile("examples/launch")},
               .environment = {"CUJIT_DIR=" + daemon->dir(),
                               "LD_LIBRARY_PATH=" + GetEnv("LD_LIBRARY_PATH")}});
  EXPECT_EQ(outcome.out, "2.5\n5\n7.5\n10\n") << outcome.err;
}

}  // namespace
}  // namespace cujit::testing
