// Unchanged Python programs under `cujit run`. Skipped where there is no GPU, or where the Python
// of CUJIT_TEST_PYTHON lacks the package.

#include <list>
#include <sstream>

#include "tests/gpu/gpu.h"
#include "tests/support/daemon.h"
#include "tests/support/one_line.h"

namespace cujit::testing {
namespace {

class Unchanged : public ::testing::Test {
 protected:
  void Require(const std::string& package) {
    if (const std::string why = WhyNoGpu(); !why.empty()) GTEST_SKIP() << why;
    if (python.empty() || Execute({.arguments = {python, "-c", "import " + package}}).status != 0)
      GTEST_SKIP() << "CUJIT_TEST_PYTHON names no Python with " << package;
    daemon.emplace();
  }

  // With an empty home folder, as in a new container.
  Command Program(const std::string& name, bool served = true) {
    Command command = daemon->Cli({"run", "--"});
    if (!served) command.arguments.clear();
    command.arguments.insert(command.arguments.end(),
                             {python, Runfile("tests/gpu/programs/" + name)});
    command.environment.push_back("HOME=" + homes.emplace_back().path());
    return command;
  }

  // What with_cupy.py prints: its compiles, and its seconds in NVRTC.
  static std::pair<uint64_t, double> Figures(const Outcome& outcome) {
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    std::pair<uint64_t, double> figures;
    std::istringstream(outcome.out) >> figures.first >> figures.second;
    return figures;
  }

  void ExpectServed(const std::string& name) {
    uint64_t before = 0;
    for (const char* round : {"cold", "warm"}) {
      before = daemon->Stats().compiles();
      const Outcome outcome = Execute(Program(name));
      EXPECT_EQ(outcome.status, 0) << round << ": " << outcome.err;
    }
    const v1::GetStatsResponse stats = daemon->Stats();
    EXPECT_GT(stats.compiles(), 0);
    EXPECT_EQ(stats.compiles(), before);
    EXPECT_EQ(stats.hits(), stats.requests() - stats.compiles());
    EXPECT_GE(stats.hits(), stats.compiles());
    EXPECT_EQ(OneLine(stats.fallbacks()), "");
    std::cout << stats.compiles() << " compiles\n";
  }

  const std::string python = GetEnv("CUJIT_TEST_PYTHON");
  std::optional<Daemon> daemon;
  std::list<Scratch> homes;
};

TEST_F(Unchanged, EightCupyProcessesCauseOneCompileForEachKernel) {
  Require("cupy");
  if (IsSkipped()) return;
  const auto [kernels, cold] = Figures(Execute(Program("with_cupy.py", /*served=*/false)));
  std::list<Child> processes;
  for (int i = 0; i < 8; ++i) processes.emplace_back(Program("with_cupy.py"));
  double slowest = 0;
  for (Child& process : processes) slowest = std::max(slowest, Figures(process.Wait()).second);
  const double warm = Figures(Execute(Program("with_cupy.py"))).second;
  const v1::GetStatsResponse stats = daemon->Stats();
  EXPECT_EQ(stats.requests(), 9 * kernels);
  EXPECT_EQ(stats.compiles(), daemon->client().ListEntries()->total_entries());
  EXPECT_LE(stats.compiles(), kernels);
  EXPECT_EQ(OneLine(stats.fallbacks()), "");
  std::cout << kernels << " kernels, " << stats.compiles() << " compiles, PCH "
            << OneLine(stats.pch()) << ". Seconds in NVRTC: " << cold << " alone, " << slowest
            << " as one of eight with a cold daemon, " << warm << " with a warm one ("
            << 100 * warm / cold << "%)\n";
}

TEST_F(Unchanged, Pytorch) {
  Require("torch");
  if (!IsSkipped()) ExpectServed("with_torch.py");
}

TEST_F(Unchanged, CudaCore) {
  Require("cuda.core");
  if (!IsSkipped()) ExpectServed("with_core.py");
}

// numba-cuda 0.30 needs a NumPy before 2.4.
TEST_F(Unchanged, Numba) {
  Require("numba.cuda, numpy; assert numpy.__version__ < '2.4'");
  if (!IsSkipped()) ExpectServed("with_numba.py");
}

}  // namespace
}  // namespace cujit::testing
