// Precompiled headers, with every release of NVRTC that has them.

#include <gtest/gtest.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/support/daemon.h"
#include "tests/support/one_line.h"

namespace cujit::testing {
namespace {

constexpr char kHeader[] = "template <class T> __device__ T twice(T x) { return x + x; }\n";

v1::CompileRequest Including(const std::string& header, const std::string& value,
                             const std::string& options = "") {
  v1::CompileRequest request =
      Request({absl::StrCat("#include <a.h>\nextern \"C\" __global__ void k(int* x) { *x = ", value,
                            "; }")},
              options);
  request.mutable_inputs(0)->add_headers()->set_name("a.h");
  request.mutable_inputs(0)->mutable_headers(0)->set_data(header);
  return request;
}

class EveryRelease : public ::testing::TestWithParam<std::string> {};

TEST_P(EveryRelease, MakesOneThatGivesWhatAPlainCompileGivesAndOutlivesErrors) {
  const std::string toolkit = GetParam().empty() ? PinnedToolkit() : OtherToolkit(GetParam());
  const Daemon daemon({.toolkits = {toolkit}});
  const Daemon plain({.flags = {"--pch-memory=0"}, .toolkits = {toolkit}});
  for (const char* value : {"twice(1)", "twice(2)", "oops", "twice(3)", "twice(x)", "twice(4)"}) {
    const Reply expected = plain.Compile(Including(kHeader, value));
    const Reply reply = daemon.Compile(Including(kHeader, value));
    ASSERT_TRUE(reply.ok() && expected.ok());
    EXPECT_EQ(reply->success(), !absl::StrContains(value, 'o') && !absl::StrContains(value, 'x'));
    EXPECT_TRUE(reply->binary() == expected->binary());
    EXPECT_EQ(reply->log(), expected->log());
  }
  v1::PchStats stats = daemon.Stats().pch();
  stats.clear_size_bytes();
  EXPECT_EQ(OneLine(stats), "built: 1 used: 5");
}

INSTANTIATE_TEST_SUITE_P(Pch, EveryRelease,
                         ::testing::Values("pip-12.8", "pip-12.9", "", "pip-13.1", "pip-13.2",
                                           "pip-13.3", "pip-13.4", "pip-13.5"));

// What `stats` gives as the reason, in its reply and in its text.
std::string ObstacleTo(const v1::CompileRequest& request, Daemon::Options options = {}) {
  options.flags.emplace_back("--eager-pch");
  const Daemon daemon(options);
  EXPECT_TRUE(Succeeds(daemon.Compile(request)));
  EXPECT_TRUE(Contains(daemon.Run({"stats"}).out, "not made"));
  return OneLine(daemon.Stats().pch().not_made());
}

TEST(Pch, OutlivesAnErrorWhoseLogPointsIntoIt) {
  const Daemon daemon;
  const Daemon plain({.flags = {"--pch-memory=0"}});
  for (const char* rest : {"int a();", "int b();", "int c();\n#define A 2\noops", "int d();"}) {
    const v1::CompileRequest request =
        Request({absl::StrCat("#define A 1\n#include <cuda_fp16.h>\n__device__ ", rest)});
    EXPECT_EQ(daemon.Compile(request)->log(), plain.Compile(request)->log());
  }
  v1::PchStats stats = daemon.Stats().pch();
  stats.clear_size_bytes();
  EXPECT_EQ(OneLine(stats), "built: 1 used: 2");
}

TEST(Pch, StatsSayWhyNoneIsMade) {
  EXPECT_EQ(ObstacleTo(Including(kHeader, "1"), {.toolkits = {OtherToolkit("conda-12.4")}}),
            "old_nvrtc: 1");
  EXPECT_EQ(ObstacleTo(Including(kHeader, "1", "lineinfo: true")), "debug_or_lto: 1");
  EXPECT_EQ(ObstacleTo(Including("#warning careful\n", "1")), "warnings_or_errors: 1");
  EXPECT_EQ(ObstacleTo(Including("#define WHEN __DATE__\n", "1")), "time_or_base_file: 1");
  EXPECT_EQ(ObstacleTo(Including(kHeader, "1"), {.flags = {"--pch-memory=1K"}}), "too_large: 1");
  // That is enough for a compile, but not for the heap that the header is an image of.
  EXPECT_EQ(ObstacleTo(Including(kHeader, "1"), {.flags = {"--worker-memory=500M"}}), "refused: 1");
}

}  // namespace
}  // namespace cujit::testing
