#include <atomic>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "tests/bench/groups.h"
#include "tests/bench/table.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::bench {

namespace {

using testing::Daemon;

constexpr char kMath[] = R"(
extern "C" __global__ void k(double* x) { *x = pow(*x, SEED) + lgamma(x[1]) + erfinv(x[2]) + j0(x[3]); })";
constexpr char kCub[] = R"(
#include <cub/block/block_reduce.cuh>
extern "C" __global__ void k(float* x) {
  __shared__ cub::BlockReduce<float, 128>::TempStorage storage;
  *x = cub::BlockReduce<float, 128>(storage).Sum(x[threadIdx.x] * SEED);
})";

// A kernel that has not been seen, with includes that have not been seen in this order either.
std::string Fresh(const char* source) {
  static std::atomic<int> seed = 2;
  return absl::StrCat("#define SEED ", ++seed, "\n", source);
}

void Miss(const Daemon& daemon, const char* source) {
  const testing::Reply reply = daemon.Compile(testing::Request({Fresh(source)}));
  CHECK(testing::Succeeds(reply) && reply->cache() == v1::CACHE_OUTCOME_MISS);
}

// `kernels` misses, from as many threads.
void MissAtOnce(const Daemon& daemon, int kernels) {
  std::vector<std::jthread> clients(kernels);
  for (std::jthread& client : clients) client = std::jthread([&] { Miss(daemon, kCub); });
}

}  // namespace

void Misses() {
  const Daemon daemon;
  for (const auto& [name, source, rounds] :
       {std::tuple("no headers", kMath, 41), std::tuple("CUB", kCub, 15)}) {
    const auto ours = [&] { Miss(daemon, source); };
    const auto direct = [&] { testing::MakeCubin(Fresh(source)); };
    Race(1, ours, direct);
    PrintCost(absl::StrCat("miss, ", name), "NVRTC, warm", Race(rounds, ours, direct), 1.1);
  }
}

void Workers() {
  const Daemon two({.flags = {"--workers=2"}});
  const Daemon one({.flags = {"--workers=1"}});
  const auto on_two = [&] { MissAtOnce(two, 8); };
  const auto on_one = [&] { MissAtOnce(one, 8); };
  MissAtOnce(two, 2);
  MissAtOnce(one, 1);
  PrintSpeedUp("8 CUB kernels, 2 workers", "1 worker", Race(3, on_two, on_one), 1.8);
}

}  // namespace cujit::bench
