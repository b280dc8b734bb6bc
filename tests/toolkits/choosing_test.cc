// Finding toolkits, and choosing among them.

#include <filesystem>

#include "tests/support/daemon.h"
#include "tests/support/fake_driver.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

const char kAsPtx[] = "output: KIND_PTX ";

// The compiler's own word for its version, from the banner of its PTX.
std::string Banner(const std::string& ptx) {
  const size_t start = ptx.find(", V");
  return start == std::string::npos ? "no banner in " + ptx
                                    : ptx.substr(start + 3, ptx.find('\n', start) - start - 3);
}

std::string CompilerOf(const Daemon& daemon, const std::string& options = "",
                       const std::string& rest = "") {
  return Banner(daemon.Make(Request({kSaxpy}, options, kAsPtx + rest)));
}

TEST(Capabilities, DescribeEachToolkitAsItsLibrariesDo) {
  const Daemon daemon({.toolkits = {OtherToolkit("conda-12.0"), OtherToolkit("pip-12.9"),
                                    PinnedToolkit(), OtherToolkit("pip-13.5")}});
  const v1::GetCapabilitiesResponse node = daemon.Capabilities();
  Strings rows;
  for (const v1::Toolkit& toolkit : node.toolkits()) {
    std::string row =
        toolkit.nvjitlink().version() + " " + toolkit.max_ptx() + " " + toolkit.max_ltoir_format();
    for (const char* arch : {"sm_61", "sm_90a", "sm_100f"})
      row += std::ranges::count(toolkit.archs(), arch) == 1 ? " yes" : " no";
    rows.push_back(row);
    const std::string notes = Execute({.arguments = {Pinned("x86_64-conda-linux-gnu-readelf"), "-n",
                                                     toolkit.nvrtc().path()}})
                                  .out;
    EXPECT_TRUE(Contains(notes, "Build ID: " + toolkit.nvrtc().build_id() + "\n"));
  }
  EXPECT_EQ(rows, (Strings{"12.0 8.0 1.57/2.51 yes yes no", "12.9 8.8 1.64/2.93 yes yes yes",
                           "13.0 9.0 1.65/2.98 no yes yes", "13.5 9.5 1.67/2.131 no yes yes"}));
  EXPECT_EQ(node.linker(), v1::BACKEND_NVJITLINK);
  EXPECT_EQ(node.recommended_format(), v1::KIND_LTOIR);
  EXPECT_TRUE(Contains(node.recommendation_reason(), "13.5"));
  EXPECT_TRUE(node.problems().empty());
  EXPECT_EQ(daemon.Stats().compiles(), 0);
}

TEST(Capabilities, AVersionIsNeverGuessedFromAPath) {
  const Scratch folder;
  fs::create_directory_symlink(OtherToolkit("conda-12.4"), folder / "cuda-13.9");
  folder.Write("broken/lib/libnvrtc.so.13", "not a library");
  const Daemon daemon({.toolkits = {folder / "broken", folder / "cuda-13.9"}});
  const v1::GetCapabilitiesResponse node = daemon.Capabilities();
  ASSERT_EQ(node.toolkits_size(), 1);
  EXPECT_EQ(node.toolkits(0).version(), "12.4");
  EXPECT_TRUE(Contains(node.problems().at(0), "broken"));
  EXPECT_EQ(CompilerOf(daemon), "12.4.127");
}

TEST(Capabilities, WithNothingInstalledTheyStillAnswerAndErrorsSayWhatToDo) {
  const Scratch empty;
  const Daemon daemon({.toolkits = {empty.path()}});
  EXPECT_EQ(daemon.Capabilities().linker(), v1::BACKEND_NONE);
  EXPECT_TRUE(Contains(daemon.Capabilities().recommendation_reason(), "nvidia-nvjitlink"));
  const absl::Status status = daemon.Compile(Request({kSaxpy})).status();
  EXPECT_TRUE(
      HasStatus(status, absl::StatusCode::kFailedPrecondition, "Places tried: " + empty.path()));
  EXPECT_TRUE(Contains(status.message(), "Install the CUDA Toolkit, pip's nvidia-cuda-nvrtc"));
  EXPECT_EQ(daemon.Run({"can-link", "--ptx"}).status, 1);

  // Installing one takes no restart.
  fs::create_directory_symlink(OtherToolkit("conda-13.0.48") + "/lib", empty / "lib");
  EXPECT_EQ(CompilerOf(daemon), "13.0.48");
  EXPECT_EQ(daemon.Capabilities().recommended_format(), v1::KIND_SOURCE);
  EXPECT_TRUE(Contains(daemon.Run({"can-link", "--ltoir"}).out, "no: there is no nvJitLink"));
}

TEST(Choosing, ADroppedTargetIsRefusedUntilAToolkitHasIt) {
  EXPECT_TRUE(IsRejected(Daemon().Compile(Request({kSaxpy}, "arch: 'sm_61'")),
                         "does not support sm_61. Its targets are sm_75, "));
  const Daemon both({.toolkits = {PinnedToolkit(), OtherToolkit("conda-12.4")}});
  EXPECT_EQ(CompilerOf(both, "arch: 'sm_61'"), "12.4.127");
  EXPECT_EQ(CompilerOf(both), "13.0.88");
}

TEST(Choosing, ARequestGetsTheToolkitItNamesOrARefusal) {
  const Daemon daemon({.toolkits = {PinnedToolkit(), OtherToolkit("conda-12.4")}});
  const auto named = [](const std::string& name) { return "toolkit { name: '" + name + "' }"; };
  for (const std::string& name :
       Strings{"12", "12.4", daemon.Capabilities().toolkits(1).id(), OtherToolkit("conda-12.4")}) {
    EXPECT_EQ(CompilerOf(daemon, "", named(name)), "12.4.127");
  }
  EXPECT_EQ(CompilerOf(daemon, "", named(OtherToolkit("conda-13.0.48"))), "13.0.48");
  EXPECT_EQ(CompilerOf(daemon), "13.0.88");
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({kSaxpy}, "", named("12.9"))),
                         "there is no toolkit '12.9'. The node has CUDA 13.0"));
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({kSaxpy}, "arch: 'sm_120'", named("12"))),
                         "does not support sm_120"));
}

TEST(Choosing, TheDefaultIsOneWhoseOutputTheDriverLoads) {
  const Strings toolkits = {OtherToolkit("pip-13.5"), PinnedToolkit(), OtherToolkit("conda-12.4")};
  const auto cubin_release = [](const Daemon& daemon) {
    return daemon.Inspect(daemon.Make(Request({kSaxpy}))).cuda_version();
  };
  const FakeDriver older_major("12080 90");
  const Daemon on_12({.toolkits = toolkits, .driver = older_major.path()});
  EXPECT_EQ(cubin_release(on_12), "12.4");

  const FakeDriver older_minor("13000 90");
  const Daemon on_13({.toolkits = toolkits, .driver = older_minor.path()});
  EXPECT_EQ(cubin_release(on_13), "13.5");
  EXPECT_EQ(CompilerOf(on_13), "13.0.88");
  EXPECT_EQ(on_13.Capabilities().driver().max_ptx(), "9.0");
}

TEST(Choosing, ACommandGetsItsOwnEnvironmentsToolkitWhateverWasServedBefore) {
  const Daemon daemon({.toolkits = {}});
  daemon.scratch().Write(
      "k.cu", "#if __has_include(<cuda/std/version>)\n#include <cuda/std/version>\n#endif\n" +
                  std::string(kSaxpy));
  const std::string venv = "VIRTUAL_ENV=" + OtherToolkit("pip-12.9");
  const std::string conda = "CONDA_PREFIX=" + OtherToolkit("conda-12.4");
  const std::string home = "CUDA_HOME=" + PinnedToolkit();
  const std::string path = "CUDA_PATH=" + OtherToolkit("conda-13.0.48");
  const std::pair<Strings, std::string> cases[] = {{{path, home, conda, venv}, "12.9.86"},
                                                   {{path, home, conda}, "12.4.127"},
                                                   {{path, home}, "13.0.88"},
                                                   {{path}, "13.0.48"},
                                                   {{venv}, "12.9.86"}};
  for (const auto& [variables, version] : cases) {
    Command command =
        daemon.Cli({"compile", "k.cu", "--arch", "sm_90", "--emit", "ptx", "-o", "-"});
    command.environment.insert(command.environment.end(), variables.begin(), variables.end());
    EXPECT_EQ(Banner(Execute(command).out), version);
  }
  EXPECT_EQ(daemon.Run({"compile", "k.cu", "--arch", "sm_90"}).status, 3);
}

TEST(Choosing, PipsCu12HeadersWorkWithNoFlag) {
  const Daemon daemon({.toolkits = {OtherToolkit("pip-12.9")}});
  EXPECT_TRUE(Succeeds(daemon.Compile(
      Request({"#include <cuda_fp16.h>\n#include <cuda/std/array>\n" + std::string(kSaxpy)}))));
}

TEST(Upgrading, AnotherPatchBuildInPlaceIsNoticedUnderARunningDaemon) {
  const Scratch toolkit;
  const auto install = [&](const std::string& from) {
    fs::create_directories(toolkit / "lib");
    for (const std::string name : {"libnvrtc.so.13", "libnvrtc-builtins.so.13.0"}) {
      fs::copy_file(fs::path(from) / "lib" / name, toolkit / "new");
      fs::rename(toolkit / "new", toolkit / ("lib/" + name));
    }
  };
  install(OtherToolkit("conda-13.0.48"));
  const Daemon daemon({.toolkits = {toolkit.path()}});
  EXPECT_EQ(CompilerOf(daemon), "13.0.48");
  install(PinnedToolkit());
  EXPECT_EQ(CompilerOf(daemon), "13.0.88");
  install(OtherToolkit("conda-13.0.48"));
  EXPECT_EQ(CompilerOf(daemon), "13.0.48");
  EXPECT_EQ(daemon.Stats().compiles(), 2);
}

TEST(CanLink, LtoIrFromANewerToolkitIsRefusedWithBothVersions) {
  const std::string ltoir = Daemon({.toolkits = {OtherToolkit("pip-13.5")}})
                                .Make(Request({kSaxpy}, "", "output: KIND_LTOIR"));
  const Daemon daemon;
  daemon.scratch().Write("b.ltoir", ltoir);
  const Outcome outcome = daemon.Run({"can-link", "b.ltoir"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out,
            "no: b.ltoir comes from CUDA 13.5; the newest linker here is nvJitLink 13.0. Send PTX "
            "of ISA 9.0 or older, or add a 13.5 toolkit with --toolkit.\n");
}

TEST(CanLink, LtoIrOfAVersionInNoTableGetsTheLinkersOwnAnswer) {
  const Daemon daemon;
  for (const int ir_minor : {97, 99, 200}) {
    std::string ltoir = MakeLtoIr(kSaxpy);
    ltoir[7] = static_cast<char>(ir_minor);
    EXPECT_EQ(daemon.Inspect(ltoir).cuda_version(), "");
    const auto link = [&] { return DirectNvJitLink({{"input", ltoir}}, {"-arch=sm_90", "-lto"}); };
    const bool links = InAProcessOfItsOwn(link).code == 0;
    EXPECT_EQ(links, ir_minor == 97);
    EXPECT_EQ(daemon.CanLink(Request({ltoir})).can_link(), links);
    EXPECT_EQ(daemon.Compile(Request({ltoir}))->success(), links);
  }
}

TEST(Linking, IncrementalNeedsANewLinkerAndGivesACubinThatLinksAgain) {
  const std::string caller = MakePtx(kCaller);
  EXPECT_TRUE(IsRejected(Daemon().Compile(Request({caller}, "incremental: true")),
                         "incremental needs nvJitLink 13.2"));
  const Daemon daemon({.toolkits = {PinnedToolkit(), OtherToolkit("pip-13.5")}});
  const std::string part = daemon.Make(Request({caller, MakePtx(kSaxpy)}, "incremental: true"));
  EXPECT_EQ(KernelsOf(daemon.Inspect(daemon.Make(Request({part, MakePtx(kCallee)})))),
            (Strings{"apply", "saxpy"}));
}

TEST(Headers, AToolkitWithoutItsOwnBorrowsThoseOfTheSameReleaseOnly) {
  const Daemon daemon(
      {.toolkits = {OtherToolkit("conda-13.0.48"), OtherToolkit("conda-12.4"), PinnedToolkit()}});
  const std::string source =
      "#include <cuda/std/cstdint>\n__device__ cuda::std::int32_t build = __CUDACC_VER_BUILD__;";
  EXPECT_TRUE(Contains(daemon.Make(Request({source}, "", "output: KIND_PTX")), "build = 48;"));
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({source}, "", "toolkit { name: '12.4' }")),
                         "cuda/std/cstdint"));
}

}  // namespace
}  // namespace cujit::testing
