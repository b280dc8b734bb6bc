// Programs whose compiles fail as a matter of course.

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/bench/groups.h"
#include "tests/bench/table.h"
#include "tests/support/drop_in.h"
#include "tests/support/oracle.h"

namespace cujit::bench {
namespace {

constexpr int kHeaders = 40;
constexpr int kVariants = 40;

// As Jitify does: it compiles, reads from the log which header is missing, adds that, and repeats.
void FindHeadersByFailing(void* library) {
  testing::Program program = {
      .flags = {"-arch=sm_90"}, .toolkit_headers = false, .library = library};
  for (int i = 0; i < kHeaders; ++i) absl::StrAppend(&program.source, "#include <h", i, ".h>\n");
  program.source += testing::kSaxpy;
  for (testing::Direct result; (result = testing::DirectNvrtc(program)).code != 0;) {
    const std::string name = absl::StrCat("h", program.headers.size(), ".h");
    CHECK(result.log.find('"' + name) != std::string::npos) << result.log;
    program.headers.emplace_back(name, absl::StrCat("__device__ inline int f",
                                                    program.headers.size(), "() { return 1; }\n"));
  }
  CHECK_EQ(program.headers.size(), size_t{kHeaders});
}

// How many times faster a new daemon takes a tuning run than one that makes no precompiled header.
// Unless `failing_every` is 0, one variant in that many fails.
double GainOfPch(int failing_every) {
  const testing::Daemon with;
  const testing::Daemon without({.flags = {"--pch-memory=0"}});
  void* libraries[] = {testing::LoadDropIn(with), testing::LoadDropIn(without)};
  double seconds[2] = {};
  for (int i = 1; i <= kVariants; ++i) {
    const bool fails = failing_every != 0 && i % failing_every == 0;
    const std::string source = absl::StrFormat(R"(#include <cuda_fp16.h>
#include <cuda/std/complex>
static_assert(%v, "this variant does not fit");
extern "C" __global__ void k(cuda::std::complex<float>* z, __half* h) { *z = *z * z[%d] + __half2float(*h); })",
                                               !fails, i);
    for (const int side : {0, 1}) {
      seconds[side] += SecondsFor([&] {
        const testing::Program program = {
            .source = source, .flags = {"-arch=sm_90"}, .library = libraries[side]};
        CHECK_EQ(testing::DirectNvrtc(program).code != 0, fails);
      });
    }
  }
  CHECK_EQ(with.Stats().fallbacks().ByteSizeLong(), 0U);
  return seconds[1] / seconds[0];
}

}  // namespace

void Errors() {
  const testing::Daemon daemon;
  void* drop_in = testing::LoadDropIn(daemon);
  const auto ours = [&] { FindHeadersByFailing(drop_in); };
  const auto direct = [] { FindHeadersByFailing(nullptr); };
  Race(1, ours, direct);
  PrintCost("finding 40 headers by failing compiles, warm", "NVRTC", Race(9, ours, direct), 0.1);

  const Pair gain = {GainOfPch(5), GainOfPch(0)};
  const double kept = gain.ours / gain.baseline;
  PrintRow("gain of the precompiled header, one variant in five failing",
           absl::StrFormat("%.2fx", gain.ours),
           absl::StrFormat("none failing: %.2fx", gain.baseline),
           absl::StrFormat("%.0f%% kept", 100 * kept),
           kept >= 0.8 ? "at least 80%" : "at least 80%, **missed**");
}

}  // namespace cujit::bench
