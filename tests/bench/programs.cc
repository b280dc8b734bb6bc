// nvcc and ptxas under `cujit run`, beside sccache and ccache.

#include <sys/resource.h>

#include <filesystem>
#include <list>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "tests/bench/groups.h"
#include "tests/bench/table.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::bench {
namespace {

using testing::Command;
using testing::Strings;

std::string Succeed(const Command& command) {
  const testing::Outcome outcome = testing::Execute(command);
  CHECK_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

// Of the children that have ended, and of one that has not.
double ProcessorSeconds(pid_t running) {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  clockid_t clock = 0;
  timespec time{};
  CHECK(clock_getcpuclockid(running, &clock) == 0 && clock_gettime(clock, &time) == 0);
  return absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                               absl::DurationFromTimeval(usage.ru_stime) +
                               absl::DurationFromTimespec(time));
}

Strings OwnEnvironment() {
  Strings environment;
  for (char** row = environ; *row != nullptr; ++row) environment.emplace_back(*row);
  return environment;
}

class Builds {
 public:
  Builds() { Succeed(Under("sccache", {.arguments = {"--start-server"}})); }
  ~Builds() { testing::Execute(Under("sccache", {.arguments = {"--stop-server"}})); }

  void Hits() {
    const Command cubin = Gemm("-cubin");
    const Command object = Gemm("-c");
    for (const Command& first :
         {Served(cubin), Served(object), Under("sccache", cubin), Under("ccache", object)})
      Succeed(first);
    const uint64_t compiles = daemon_.Stats().compiles();
    const auto race = [&](int rounds, const char* phase, const Command& baseline) {
      return Race(rounds, [&] { Succeed(Served(Gemm(phase))); }, [&] { Succeed(baseline); });
    };
    constexpr char kMeasure[] = "nvcc hit in a new folder, CUTLASS to a cubin";
    PrintSpeedUp(kMeasure, "nvcc", race(5, "-cubin", cubin), 50);
    PrintSpeedUp(kMeasure, "sccache's hit, same folder", race(9, "-cubin", Under("sccache", cubin)),
                 10);
    PrintCost("nvcc hit in a new folder, CUTLASS to an object", "ccache's hit, same folder",
              race(41, "-c", Under("ccache", object)), 1);
    CHECK_EQ(daemon_.Stats().compiles(), compiles);
  }

  void Misses() {
    const uint64_t compiles = daemon_.Stats().compiles();
    constexpr int kRounds = 21;
    int edition = 0;
    PrintCost("nvcc miss, CUTLASS", "nvcc",
              Race(
                  kRounds, [&] { Succeed(Served(Gemm("-cubin", ++edition))); },
                  [&] { Succeed(Gemm("-cubin", edition)); }),
              1.05);
    CHECK_EQ(daemon_.Stats().compiles(), compiles + kRounds);

    const auto cost = [&](int ranks, bool served) {
      const double before = ProcessorSeconds(daemon_.pid());
      std::list<testing::Child> children;
      for (int rank = 0; rank < ranks; ++rank) {
        const Command command = Gemm("-cubin", edition);
        children.emplace_back(served ? Served(command) : command);
      }
      for (testing::Child& child : children) CHECK_EQ(child.Wait().status, 0);
      return ProcessorSeconds(daemon_.pid()) - before;
    };
    std::vector<double> eight;
    std::vector<double> one;
    for (int round = 0; round < 11; ++round) {
      ++edition;
      eight.push_back(cost(8, /*served=*/true));
      one.push_back(cost(1, /*served=*/false));
    }
    PrintCost("processor time of 8 ranks, the same cold CUTLASS kernel", "one nvcc",
              {Quantile(eight, 0.5), Quantile(one, 0.5)}, 1.1);
  }

  void Assembler() {
    const std::string ptx = files_.Write("ptxas/k.ptx", testing::MakePtx(testing::kSaxpy));
    const Command command = {.arguments = {bin_ + "ptxas", "-lineinfo", "-v", "--gpu-name=sm_90",
                                           ptx, "-o", ptx + ".o"}};
    const Command served = Served(command);
    const Command peer = Under("sccache", command);
    PrintCost("ptxas hit", "sccache's hit",
              Race(201, [&] { Succeed(served); }, [&] { Succeed(peer); }), 1);
  }

  void LargeOutput() {
    constexpr size_t kMegabytes = 500;
    files_.Write("large/noise.bin", testing::Noise(kMegabytes * 1'000'000, /*seed=*/1));
    files_.Write("large/large.c", R"(asm(".data\n.incbin \"noise.bin\"");)");
    const Command command =
        Served({.arguments = {bin_ + "x86_64-conda-linux-gnu-gcc", "-c", "large.c"},
                .folder = files_ / "large"});
    const double daemon_before = ResidentMiB(daemon_.pid());
    const uint64_t hits = daemon_.Stats().hits();
    double launcher = 0;
    for (int run = 0; run < 2; ++run) {
      testing::Child child(command);
      for (; testing::IsAlive(child.pid()); absl::SleepFor(absl::Milliseconds(2)))
        launcher = std::max(launcher, ResidentMiB(child.pid(), /*peak=*/true));
      CHECK_EQ(child.Wait().status, 0);
    }
    CHECK_EQ(daemon_.Stats().hits(), hits + 1);
    const double daemon = ResidentMiB(daemon_.pid(), /*peak=*/true) - daemon_before;
    const double output = kMegabytes * 1e6 / (1 << 20);
    PrintRow("peak memory to store and fetch a large object",
             absl::StrFormat("launcher %.0f MiB, daemon %.0f MiB more", launcher, daemon),
             absl::StrFormat("the object: %.0f MiB", output),
             absl::StrFormat("%.2fx", (launcher + daemon) / output),
             launcher + daemon < output ? "under 1x" : "under 1x, **missed**");
  }

 private:
  // In a new folder. Each edition is a source that has not been compiled before.
  Command Gemm(const std::string& phase, int edition = 0) {
    const std::string folder = absl::StrCat("build-", ++folders_);
    const std::string source = files_.Write(
        folder + "/kernel.cu", absl::StrCat(gemm_, "__device__ int edition = ", edition, ";\n"));
    return {.arguments = {bin_ + "nvcc", phase, source, "-o", source + ".out", "-arch=sm_80", "-O3",
                          "-std=c++17", "--expt-relaxed-constexpr", "-I" + peers_ + "/cutlass",
                          "-ccbin", bin_ + "x86_64-conda-linux-gnu-g++"},
            .folder = files_ / folder};
  }

  // As a child of a program that runs under cujit.
  Command Served(Command command) const {
    command.environment = {
        "LD_PRELOAD=" + testing::Runfile("deploy/libexec/cujit/libcujit_preload.so"),
        "CUJIT_SOCKET=" + daemon_.local_socket()};
    return command;
  }

  Command Under(const std::string& peer, Command command) const {
    command.arguments.insert(command.arguments.begin(), peers_ + "/bin/" + peer);
    command.environment = {"HOME=" + files_.path(),
                           "SCCACHE_SERVER_UDS=" + files_ / "sccache.sock"};
    return command;
  }

  const testing::Daemon daemon_;
  const testing::Scratch& files_ = daemon_.scratch();
  const std::string bin_ = testing::PinnedToolkit() + "/bin/";
  const std::string peers_{absl::StripAsciiWhitespace(
      Succeed({.arguments = {GetEnv("BUILD_WORKSPACE_DIRECTORY") + "/tests/bench/fetch_peers.sh"},
               .environment = OwnEnvironment()}))};
  const std::string gemm_ = testing::Slurp(testing::Runfile("tests/bench/gemm.cu"));
  int folders_ = 0;
};

}  // namespace

void Programs() {
  Builds builds;
  builds.Hits();
  builds.Misses();
  builds.Assembler();
  builds.LargeOutput();
}

}  // namespace cujit::bench
