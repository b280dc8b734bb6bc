// Producer x linker x format x target: CanLink says what Compile then does, and a no is not one
// that the linker itself would have managed.

#include <dlfcn.h>
#include <nvJitLink.h>

#include "absl/strings/str_cat.h"
#include "tests/support/daemon.h"
#include "tests/support/fake_driver.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Strings kReleases = {"12.0", "12.4", "12.9", "13.0", "13.5"};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Strings kMadeFor = {"sm_61", "sm_80", "sm_90a", "sm_100f"};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Strings kTargets = {"sm_61", "sm_86", "sm_87", "sm_90", "sm_90a", "sm_103f", "sm_120"};

struct Inputs {
  std::string release;
  std::string arch;
  std::string format;
  Strings bytes;
};

std::string Named(const std::string& release) { return "toolkit { name: '" + release + "' } "; }

// Whether that nvJitLink, called directly, reports success.
bool LinksDirectly(const v1::Toolkit& toolkit, const Inputs& inputs, const std::string& target) {
  void* library = dlopen(toolkit.nvjitlink().path().c_str(), RTLD_NOW | RTLD_LOCAL);
  CHECK(library != nullptr) << dlerror();
  const auto find = [&]<typename Function>(const char* name, Function* /*like*/) {
    return reinterpret_cast<Function*>(dlsym(
        library,
        absl::StrCat("__nvJitLink", name, "_", toolkit.version().substr(0, 2), "_0").c_str()));
  };
  const std::string arch = "-arch=" + target;
  std::vector<const char*> flags = {arch.c_str()};
  if (inputs.format.starts_with("ltoir")) flags.push_back("-lto");
  nvJitLinkHandle link = nullptr;
  bool ok = find("Create", nvJitLinkCreate)(&link, flags.size(), flags.data()) == 0;
  for (const std::string& bytes : inputs.bytes) {
    const nvJitLinkInputType type = bytes.starts_with("//")        ? NVJITLINK_INPUT_PTX
                                    : bytes.starts_with("\177ELF") ? NVJITLINK_INPUT_CUBIN
                                                                   : NVJITLINK_INPUT_LTOIR;
    ok = ok &&
         find("AddData", nvJitLinkAddData)(link, type, bytes.c_str(), bytes.size(), "input") == 0;
  }
  ok = ok && find("Complete", nvJitLinkComplete)(link) == 0;
  if (link != nullptr) find("Destroy", nvJitLinkDestroy)(&link);
  return ok;
}

class Matrix : public ::testing::TestWithParam<std::string> {
 protected:
  static void SetUpTestSuite() {
    daemon.emplace(Daemon::Options{
        .toolkits = {OtherToolkit("conda-12.0"), OtherToolkit("conda-12.4"),
                     OtherToolkit("pip-12.9"), PinnedToolkit(), OtherToolkit("pip-13.5")}});
    for (const std::string& release : kReleases) {
      for (const std::string& arch : kMadeFor) {
        const auto make = [&](const char* source, const char* output) {
          const Reply reply = daemon->Compile(
              Request({source}, "relocatable_device_code: true arch: '" + arch + "'",
                      Named(release) + "output: KIND_" + output));
          if (reply.ok() && reply->success()) return reply->binary();
          EXPECT_TRUE(IsRejected(reply, "does not support " + arch));
          return std::string();
        };
        if (make(kCaller, "PTX").empty()) continue;
        all.push_back({release, arch, "ptx", {make(kCaller, "PTX"), make(kCallee, "PTX")}});
        all.push_back({release, arch, "cubin", {make(kCaller, "CUBIN"), make(kCallee, "CUBIN")}});
        all.push_back({release, arch, "ltoir", {make(kCaller, "LTOIR"), make(kCallee, "LTOIR")}});
        all.push_back({release, arch, "ltoir+ptx", {make(kCaller, "LTOIR"), make(kCallee, "PTX")}});
      }
    }
  }
  static void TearDownTestSuite() { daemon.reset(); }

  // Checks one cell, and returns CanLink's answer.
  static v1::CanLinkResponse Agree(const Daemon& node, const v1::CompileRequest& request,
                                   const std::string& target) {
    v1::CanLinkResponse answer = node.CanLink(request);
    const Reply reply = node.Compile(request);
    if (answer.can_link()) {
      EXPECT_TRUE(Succeeds(reply));
      const v1::Image image = node.Inspect(reply.ok() ? reply->binary() : "");
      EXPECT_EQ(KernelsOf(image), Strings{"apply"});
      // A linker may drop the suffix of a target whose features are not used.
      EXPECT_TRUE(target.starts_with(image.arch()) && !image.arch().empty()) << image.arch();
      EXPECT_TRUE(image.unresolved_symbols().empty());
    } else if (!answer.may_work()) {
      EXPECT_FALSE(answer.reason().empty());
      EXPECT_TRUE(IsRejected(reply, answer.reason()));
    }
    return answer;
  }

  inline static std::optional<Daemon> daemon;
  inline static std::vector<Inputs> all;
};

TEST_P(Matrix, CanLinkEqualsCompileInEveryCell) {
  const std::string& release = GetParam();
  const v1::GetCapabilitiesResponse node = daemon->Capabilities();
  const v1::Toolkit& linker = *std::ranges::find(node.toolkits(), release, &v1::Toolkit::version);
  int yes = 0;
  int no = 0;
  for (const Inputs& inputs : all) {
    for (const std::string& target : kTargets) {
      SCOPED_TRACE(absl::StrCat(inputs.format, " for ", inputs.arch, " from ", inputs.release,
                                " to ", target));
      const v1::CanLinkResponse answer =
          Agree(*daemon, Request(inputs.bytes, "arch: '" + target + "'", Named(release)), target);
      ++(answer.can_link() ? yes : no);
      // Some linkers let these through, and cujit does not: code for one chip or family on another,
      // code for a later chip, a cubin from a later release, and another chip's cubin on a Tegra.
      const bool stricter =
          inputs.arch.size() > 5 || (inputs.arch == "sm_80" && target == "sm_61") ||
          (inputs.format == "cubin" && (inputs.release > release || target == "sm_87"));
      EXPECT_TRUE(answer.can_link() || stricter || !LinksDirectly(linker, inputs, target))
          << answer.reason();
    }
  }
  EXPECT_GT(yes, 10);
  EXPECT_GT(no, 10);
  RecordProperty("cells", yes + no);
}

TEST_P(Matrix, AStatedVersionGetsTheAnswerThatItsBytesGet) {
  for (const Inputs& inputs : all) {
    if (inputs.arch != "sm_80" || inputs.format == "cubin") continue;
    v1::CanLinkRequest question;
    *question.mutable_compile() = Request({}, "", Named(GetParam()));
    for (const std::string& bytes : inputs.bytes) {
      const v1::Image image = daemon->Inspect(bytes);
      EXPECT_EQ(image.cuda_version(), inputs.release);
      v1::Format& format = *question.add_formats();
      format.set_kind(image.kind());
      format.set_version(image.kind() == v1::KIND_PTX ? image.format_version() : inputs.release);
    }
    EXPECT_EQ(daemon->client().CanLink(question)->can_link(), inputs.release <= GetParam());
    EXPECT_EQ(daemon->CanLink(Request(inputs.bytes, "", Named(GetParam()))).can_link(),
              inputs.release <= GetParam());
  }
}

TEST_F(Matrix, WithNoToolkitNamedOneThatFitsIsFound) {
  for (const Inputs& inputs : all) {
    SCOPED_TRACE(absl::StrCat(inputs.format, " for ", inputs.arch, " from ", inputs.release));
    EXPECT_TRUE(Agree(*daemon, Request(inputs.bytes, "arch: '" + inputs.arch + "'"), inputs.arch)
                    .can_link());
  }
}

TEST_F(Matrix, ANewerDriverBesideAnOlderLinkerAgreesToo) {
  const FakeDriver driver("13000 90");
  const Daemon node({.toolkits = {OtherToolkit("conda-12.4")}, .driver = driver.path()});
  for (const Inputs& inputs : all) {
    if (inputs.arch != "sm_80") continue;
    for (const char* target : {"sm_61", "sm_86", "sm_120"}) {
      SCOPED_TRACE(absl::StrCat(inputs.format, " from ", inputs.release, " to ", target));
      Agree(node, Request(inputs.bytes, absl::StrCat("arch: '", target, "'")), target);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Linker, Matrix, ::testing::ValuesIn(kReleases));

}  // namespace
}  // namespace cujit::testing
