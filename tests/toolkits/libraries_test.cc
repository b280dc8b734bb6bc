// Device libraries, with NVIDIA's real NVSHMEM packages.

#include <filesystem>

#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

constexpr char kRing[] = R"(
#include <nvshmem.h>
extern "C" __global__ void ring(int* box) {
  nvshmem_int_p(box, nvshmem_my_pe(), (nvshmem_my_pe() + 1) % nvshmem_n_pes());
  nvshmem_barrier_all();
})";
constexpr char kNvshmem[] = "libraries { name: 'nvshmem_device' }";

std::string WheelFolder(const std::string& toolkit) { return InWheel(toolkit, "nvshmem"); }

TEST(FindLib, FindsNvshmemInPipAndCondaForCu12AndCu13) {
  // The cu13 wheel's files, in the places that conda's packages use.
  const Scratch conda_cu13;
  fs::create_directories(conda_cu13 / "lib");
  for (const char* file : {"lib/libnvshmem_device.bc", "lib/libnvshmem_device.a", "include"}) {
    fs::create_symlink(WheelFolder("pip-nvshmem-cu13") + "/" + file, conda_cu13 / file);
  }
  const std::string conda_cu12 = OtherToolkit("conda-nvshmem-cu12");
  const NamedTexts layouts = {
      {"VIRTUAL_ENV=" + OtherToolkit("pip-12.9"),
       WheelFolder("pip-12.9") +
           "/lib/libnvshmem_device_sm_90.ltoir (ltoir, sm_90; from client's environment (pip))"},
      {"VIRTUAL_ENV=" + OtherToolkit("pip-nvshmem-cu13"),
       WheelFolder("pip-nvshmem-cu13") +
           "/lib/libnvshmem_device_sm_90.ltoir (ltoir, sm_90; from client's environment (pip))"},
      {"CONDA_PREFIX=" + conda_cu12,
       conda_cu12 + "/lib/libnvshmem_device.bc (bitcode; from client's environment)"},
      {"CONDA_PREFIX=" + conda_cu13.path(),
       conda_cu13 / "lib/libnvshmem_device.a (archive; from client's environment)"}};
  const Daemon daemon;
  for (const auto& [variable, best] : layouts) {
    Command command = daemon.Cli({"find-lib", "nvshmem_device", "--arch", "sm_90"});
    command.environment.push_back(variable);
    const Outcome outcome = Execute(command);
    EXPECT_EQ(outcome.out.substr(0, outcome.out.find('\n')), best) << outcome.err;
  }
}

TEST(FindLib, PicksByTargetAndForm) {
  const Daemon daemon({.toolkits = {PinnedToolkit(), OtherToolkit("pip-nvshmem-cu13")}});
  const auto best = [&](Strings arguments) {
    arguments.insert(arguments.begin(), "find-lib");
    const std::string out = daemon.Run(arguments).out;
    return fs::path(out.substr(0, out.find(" ("))).filename().string();
  };
  EXPECT_EQ(best({"nvshmem_device", "--arch", "sm_86"}), "libnvshmem_device_sm_80.ltoir");
  EXPECT_EQ(best({"nvshmem_device", "--arch", "sm_100", "--form", "bitcode"}),
            "libnvshmem_device_sm_100.bc");
  EXPECT_EQ(best({"nvshmem_device", "--form", "archive"}), "libnvshmem_device.a");
  EXPECT_EQ(best({"device"}), "libdevice.10.bc");
  EXPECT_EQ(best({"cudadevrt"}), "libcudadevrt.a");
  EXPECT_TRUE(Contains(daemon.Run({"find-lib", "device", "--form", "archive"}).err, "There is:\n"));
}

void ExpectRing(const Daemon& daemon, const v1::CompileRequest& request) {
  EXPECT_TRUE(daemon.CanLink(request).can_link());
  const v1::Image image = daemon.Inspect(daemon.Make(request));
  EXPECT_EQ(std::ranges::count(KernelsOf(image), "ring"), 1);
  EXPECT_EQ(image.arch(), request.options().arch());
  EXPECT_TRUE(image.unresolved_symbols().empty()) << image.DebugString();
}

TEST(Nvshmem, AKernelLinksAgainstTheCu13Wheel) {
  const Daemon daemon({.toolkits = {PinnedToolkit(), OtherToolkit("pip-nvshmem-cu13")}});
  for (const char* arch : {"arch: 'sm_90'", "arch: 'sm_100'"})
    ExpectRing(daemon, Request({kRing}, arch, kNvshmem));
}

TEST(Nvshmem, CodeWithNoHeadersLinksAgainstTheCu12WheelsLtoIr) {
  const Daemon daemon({.toolkits = {OtherToolkit("pip-12.9")}});
  const std::string source = R"(
extern "C" __device__ int nvshmem_my_pe();
extern "C" __global__ void ring(int* box) { *box = nvshmem_my_pe(); })";
  for (const char* arch : {"arch: 'sm_90'", "arch: 'sm_100'"})
    ExpectRing(daemon, Request({source}, arch, kNvshmem));
  EXPECT_TRUE(
      IsRejected(daemon.Compile(Request({source}, "",
                                        "libraries { name: 'nvshmem_device' form: KIND_ARCHIVE }")),
                 "use --lib nvshmem_device:ltoir"));
}

TEST(Nvshmem, AFormWithNoRouteIsRefusedWithOneThatWorks) {
  const Daemon daemon({.toolkits = {PinnedToolkit(), OtherToolkit("pip-nvshmem-cu13")}});
  const auto as = [](const std::string& form) {
    return Request({kRing}, "", "libraries { name: 'nvshmem_device' form: " + form + "}");
  };
  EXPECT_TRUE(IsRejected(daemon.Compile(as("KIND_NVVM_IR")), "Use --lib nvshmem_device:archive"));
  EXPECT_TRUE(IsRejected(daemon.Compile(as("KIND_LTOIR")), "comes from CUDA 13.5"));
  EXPECT_TRUE(IsRejected(Daemon({.toolkits = {PinnedToolkit(), OtherToolkit("conda-nvshmem-cu12")}})
                             .Compile(Request({kRing}, "", kNvshmem)),
                         "libnvshmem-static"));
  EXPECT_EQ(daemon.Stats().compiles(), 0);
}

TEST(Libraries, TheirContentIsPartOfTheKey) {
  const Scratch nccl;
  const Daemon daemon({.toolkits = {PinnedToolkit(), nccl.path()}});
  for (const std::string callee :
       {kCallee, R"(extern "C" __device__ float twice(float x) { return 3 * x; })"}) {
    const std::string ltoir = MakeLtoIr(callee);
    nccl.Write("lib/libnccl_device.ltoir", ltoir);
    const std::string caller = MakeLtoIr(kCaller);
    EXPECT_TRUE(daemon.Make(Request({caller}, "", "libraries { name: 'nccl_device' }")) ==
                DirectNvJitLink({{"a", caller}, {"b", ltoir}}, {"-arch=sm_90", "-lto"}).output);
  }
}

}  // namespace
}  // namespace cujit::testing
