// cujit's rules for targets, and its list of the symbols that the driver provides, held against
// what NVIDIA's linkers and assembler accept.

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <array>
#include <map>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/formats/image.h"
#include "tests/support/command.h"
#include "tests/support/oracle.h"
#include "tests/support/paths.h"
#include "tests/support/scratch.h"

namespace cujit::testing {
namespace {

using formats::Target;

constexpr char kEmpty[] = "extern \"C\" __global__ void k() {}";

// The rules keep these apart from all others, which not every linker does.
bool IsTegra(const Target& target) { return target.sm == 87 || target.sm == 88; }

struct Code {
  Target target;
  std::string ptx;
  std::string cubin;
};

class Toolkit {
 public:
  explicit Toolkit(const std::string& name) {
    const std::map<std::string, std::array<std::string, 3>> files = {
        {"pinned", {PinnedToolkit() + "/lib", PinnedToolkit() + "/lib", "13"}},
        {"pip-12.9",
         {InWheel("pip-12.9", "cuda_nvrtc/lib"), InWheel("pip-12.9", "nvjitlink/lib"), "12"}},
        {"pip-13.5", {InWheel("pip-13.5", "cu13/lib"), InWheel("pip-13.5", "cu13/lib"), "13"}}};
    const auto& [nvrtc, nvjitlink, major] = files.at(name);
    linker_path = absl::StrCat(nvjitlink, "/libnvJitLink.so.", major);
    linker_ = Load(linker_path);
    void* compiler = Load(absl::StrCat(nvrtc, "/libnvrtc.so.", major));
    for (int sm = 75; sm < 140; ++sm) {
      for (const char* features : {"", "a", "f"}) {
        const std::string number = absl::StrCat(sm, features);
        const auto compile = [&](const char* prefix) {
          return DirectNvrtc(
              {.source = kEmpty, .flags = {prefix + number, "-rdc=true"}, .library = compiler});
        };
        if (const Direct cubin = compile("-arch=sm_"); cubin.code == 0)
          codes.push_back({*Target::Parse(number), compile("-arch=compute_").output, cubin.output});
      }
    }
    CHECK_GT(codes.size(), 15U);
  }

  bool Links(const std::string& code, const Target& target) const {
    const Direct linked = DirectNvJitLink({{"input", code}}, {"-arch=" + target.Real()}, linker_);
    return linked.code == 0 && absl::StrContains(linked.output, ".text.k");
  }

  std::string linker_path;
  std::vector<Code> codes;

 private:
  static void* Load(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_DEEPBIND);
    CHECK(library != nullptr) << dlerror();
    return library;
  }

  void* linker_;
};

class Symbols : public ::testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Toolkits, Symbols, ::testing::Values("pinned", "pip-12.9", "pip-13.5"));

// After a link has failed, some releases let undefined symbols pass. So no link runs in this
// process before these, and each success is confirmed in a process of its own.
TEST_P(Symbols, ThoseThatNvJitLinkLeavesToTheDriverAreNotUnresolved) {
  const Toolkit toolkit(GetParam());
  const Code& code = toolkit.codes.back();
  const std::string head = code.ptx.substr(0, code.ptx.find(".visible"));
  const auto those_that_link = [&](const Strings& names) {
    return InAProcessOfItsOwn([&] {
             Direct found;
             for (const std::string& name : names) {
               if (toolkit.Links(
                       absl::StrCat(head, ".extern .func ", name,
                                    "();\n.visible .entry k() { call.uni ", name, ", (); ret; }\n"),
                       code.target))
                 found.lowered_names.push_back(name);
             }
             return found;
           })
        .lowered_names;
  };
  // The linker knows them by name, so they are among its strings.
  const std::string library = Slurp(toolkit.linker_path);
  Strings candidates;
  for (const std::string_view name : absl::StrSplit(library, '\0', absl::SkipEmpty())) {
    if ((name.starts_with("cuda") || name.ends_with("printf") || name.ends_with("alloc")) &&
        std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; }))
      candidates.emplace_back(name);
  }
  candidates = those_that_link(candidates);
  EXPECT_GT(std::ranges::count(candidates, "cudaGraphKernelNodeSetParam"), 0);
  for (const std::string& name : candidates) {
    if (!formats::IsUnresolved({.name = name, .binding = formats::Symbol::kUndefined})) continue;
    EXPECT_EQ(those_that_link({name}), Strings());
  }
}

class Targets : public ::testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Toolkits, Targets, ::testing::Values("pinned", "pip-12.9", "pip-13.5"));

TEST_P(Targets, TheRulesAreNvJitLinks) {
  const Toolkit toolkit(GetParam());
  // Only the newest is right about cubins. Others take sm_90a for sm_90, or not sm_100 for sm_103.
  const bool exact = std::string_view(GetParam()) == "pip-13.5";
  for (const Code& code : toolkit.codes) {
    for (const Code& other : toolkit.codes) {
      const Target& target = other.target;
      SCOPED_TRACE(code.target.Real() + " for " + target.Real());
      EXPECT_EQ(target.Compiles(code.target), toolkit.Links(code.ptx, target));
      const bool links = toolkit.Links(code.cubin, target);
      if (exact ? !IsTegra(target) && !IsTegra(code.target)
                : links && code.target.features != Target::kSpecific) {
        EXPECT_EQ(target.Runs(code.target), links);
      }
    }
  }
}

TEST(Programs, TheRulesAreThoseOfPtxasAndNvlink) {
  const Toolkit toolkit("pinned");
  const Scratch scratch;
  const auto accepts = [&](const std::string& tool, const char* file, const Target& target) {
    const Outcome outcome =
        Execute({.arguments = {Pinned(tool), "-arch=" + target.Real(), file, "-o", "out"},
                 .folder = scratch.path()});
    return outcome.status == 0 && absl::StrContains(Slurp(scratch / "out"), ".text.k");
  };
  for (const Code& code : toolkit.codes) {
    scratch.Write("k.ptx", code.ptx);
    scratch.Write("k.cubin", code.cubin);
    for (const Code& other : toolkit.codes) {
      const Target& target = other.target;
      SCOPED_TRACE(code.target.Real() + " for " + target.Real());
      EXPECT_EQ(target.Compiles(code.target), accepts("ptxas", "k.ptx", target));
      if (code.target.features != Target::kSpecific && !target.Runs(code.target)) {
        EXPECT_FALSE(accepts("nvlink", "k.cubin", target));
      }
    }
  }
}

}  // namespace
}  // namespace cujit::testing
