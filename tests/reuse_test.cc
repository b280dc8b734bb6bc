// What one job leaves in a worker never reaches the next.

#include "absl/strings/str_cat.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

// Shows assumptions about aliasing, and reports about inlining. `name` makes it a new job.
std::string Probe(const std::string& name) {
  return absl::StrCat(
      "__device__ int next(int x) { return x + 1; }\nextern \"C\" __global__ void ", name,
      "(int* a, int* b, int* out) { *b = next(*a); for (int i = 0; i < 8; ++i) out[i] = a[i]; }");
}

std::string IrProbe(const std::string& name) {
  return absl::StrCat(R"(target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @)",
                      name, R"((float* %a, float* %b) {
  %x = load float, float* %a
  store float %x, float* %b
  ret void
}
!nvvm.annotations = !{!0}
!nvvmir.version = !{!1}
!0 = !{void (float*, float*)* @)",
                      name, R"(, !"kernel", i32 1}
!1 = !{i32 2, i32 0}
)");
}

TEST(Reuse, NvrtcItselfKeepsAnOptionForTheNextCompile) {
  const auto plain = [] { return DirectNvrtc({Probe("k"), {"-arch=sm_90"}}); };
  const Direct after = InAProcessOfItsOwn([&] {
    DirectNvrtc({Probe("k"), {"-arch=sm_90", "-restrict"}});
    return plain();
  });
  EXPECT_TRUE(after.output != InAProcessOfItsOwn(plain).output);
}

class OneWorker : public ::testing::TestWithParam<std::string> {
 protected:
  // In this order on one worker, each must give what it gives on a worker of its own.
  void ExpectAsIfAlone(const std::vector<v1::CompileRequest>& requests) {
    for (const v1::CompileRequest& request : requests) {
      SCOPED_TRACE(request.options().ShortDebugString());
      const Reply alone = fresh.Compile(request);
      const Reply reply = reused.Compile(request);
      ASSERT_TRUE(Succeeds(alone));
      ASSERT_TRUE(Succeeds(reply));
      EXPECT_EQ(reply->cache(), v1::CACHE_OUTCOME_MISS);
      EXPECT_TRUE(reply->binary() == alone->binary());
      EXPECT_EQ(reply->log(), alone->log());
    }
  }

  std::string NewName() { return absl::StrCat("k", ++kernels); }

  int kernels = 0;
  const std::string toolkit = GetParam().empty() ? PinnedToolkit() : OtherToolkit(GetParam());
  const Daemon fresh{{.flags = {"--fresh-workers"}, .toolkits = {toolkit}}};
  const Daemon reused{{.flags = {"--workers=1"}, .toolkits = {toolkit}}};
};

TEST_P(OneWorker, NoOptionOfACompileReachesAnother) {
  for (const char* option :
       {"restrict: true", "optimization_info: 'inline'", "split_compile: 2", "lineinfo: true"}) {
    ExpectAsIfAlone({Request({Probe(NewName())}, option), Request({Probe(NewName())}, option),
                     Request({Probe(NewName())})});
  }
}

TEST_P(OneWorker, NoOptionOfALinkReachesAnother) {
  const std::string lto = "link_time_optimization: true ";
  ExpectAsIfAlone({Request({Probe(NewName())},
                           lto + "extra_link_flags: ['-Xnvvm=-Xllc', '-Xnvvm=-nvptx-sched4reg']"),
                   Request({Probe(NewName())}, lto + "restrict: true"),
                   Request({Probe(NewName())}, lto)});
}

INSTANTIATE_TEST_SUITE_P(Toolkits, OneWorker, ::testing::Values("", "conda-12.4"));

TEST(Reuse, NoOptionForNvvmIrReachesAnotherJob) {
  const Daemon daemon({.flags = {"--workers=1"}});
  const char* ptx = "output: KIND_PTX";
  EXPECT_TRUE(Contains(daemon.Make(Request({IrProbe("a")}, "extra_flags: '-restrict'", ptx)),
                       "ld.global.nc"));
  EXPECT_TRUE(Contains(daemon.Make(Request({IrProbe("b")}, "", ptx)), "ld.global.f32"));
}

TEST(Reuse, JobsThatDifferInMacrosAndFoldersShareAWorker) {
  const Daemon daemon({.flags = {"--workers=1"}});
  daemon.Make(Request({Probe("a")}, "define_macro: 'next=other' include_path: 'inc'"));
  EXPECT_TRUE(
      daemon.Make(Request({Probe("a")})) ==
      InAProcessOfItsOwn([] { return DirectNvrtc({Probe("a"), {"-arch=sm_90"}, "in1"}); }).output);
  EXPECT_EQ(daemon.Stats().workers().started(), 1);
}

}  // namespace
}  // namespace cujit::testing
