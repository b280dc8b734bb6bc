// Hits through the drop-in.

#include <nvrtc.h>

#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/bench/groups.h"
#include "tests/bench/raw_echo.h"
#include "tests/bench/table.h"
#include "tests/bench/throughput.h"
#include "tests/support/drop_in.h"

namespace cujit::bench {
namespace {

using testing::Daemon;

// What a program does for each kernel, from creating it to destroying it.
class Hit {
 public:
  Hit(void* library, std::string source, std::vector<std::string> flags)
      : library_(library), source_(std::move(source)), flags_(std::move(flags)) {}

  void operator()() const {
    nvrtcProgram program = nullptr;
    create_(&program, source_.c_str(), "k.cu", 0, nullptr, nullptr);
    std::vector<const char*> flags(flags_.size());
    std::ranges::transform(flags_, flags.begin(), &std::string::c_str);
    CHECK_EQ(compile_(program, static_cast<int>(flags.size()), flags.data()), NVRTC_SUCCESS);
    size_t size = 0;
    get_size_(program, &size);
    get_(program, std::string(size, '\0').data());
    destroy_(&program);
  }

  v1::CompileRequest AsRequest() const {
    v1::CompileRequest request;
    request.add_inputs()->set_data(source_);
    request.mutable_inputs(0)->set_name("k.cu");
    request.mutable_verbatim()->mutable_flags()->Assign(flags_.begin(), flags_.end());
    return request;
  }

 private:
// NOLINTBEGIN(bugprone-macro-parentheses): it declares `member`.
#define CUJIT_FUNCTION(member, name) \
  decltype(&(name)) member = reinterpret_cast<decltype(&(name))>(dlsym(library_, #name))
  // NOLINTEND(bugprone-macro-parentheses)
  void* library_;
  std::string source_;
  std::vector<std::string> flags_;
  CUJIT_FUNCTION(create_, nvrtcCreateProgram);
  CUJIT_FUNCTION(compile_, nvrtcCompileProgram);
  CUJIT_FUNCTION(get_size_, nvrtcGetCUBINSize);
  CUJIT_FUNCTION(get_, nvrtcGetCUBIN);
  CUJIT_FUNCTION(destroy_, nvrtcDestroyProgram);
};

RawEcho EchoLike(const Daemon& daemon, const Hit& hit) {
  return {hit.AsRequest().ByteSizeLong(), daemon.Compile(hit.AsRequest())->ByteSizeLong()};
}

double CoreCacheSeconds() {
  const std::string python =
      GetEnv("CUJIT_TEST_PYTHON").empty() ? testing::Pinned("python") : GetEnv("CUJIT_TEST_PYTHON");
  const testing::Outcome outcome =
      testing::Execute({.arguments = {python, testing::Runfile("tests/bench/core_cache.py")},
                        .environment = {"PYTHONPATH=" + testing::SitePackages("python"),
                                        "CUDA_HOME=" + testing::PinnedToolkit()},
                        .input = testing::kSaxpy});
  CHECK_EQ(outcome.status, 0) << outcome.err;
  return std::stod(outcome.out);
}

void WithHeaders(const Daemon& daemon, void* drop_in) {
  const Hit hit(
      drop_in,
      absl::StrCat(
          "#include <cub/block/block_reduce.cuh>\n#include <cub/block/block_radix_sort.cuh>\n",
          testing::kSaxpy),
      {"-arch=sm_90", "-I" + testing::PinnedHeaders(), "-I" + testing::PinnedHeaders() + "/cccl"});
  std::set<std::string> paths;
  CHECK(testing::Succeeds(
      daemon.client().Compile(hit.AsRequest(), {.files = [&](const std::string& path) {
                                paths.insert(path);
                                return std::nullopt;
                              }})));
  int files = 0;
  const auto stat_each = [&] {
    struct stat info;
    files = 0;
    for (const std::string& path : paths)
      files += stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode);
  };
  hit();
  const Pair seconds = Race(300, hit, stat_each);
  PrintCost(absl::StrCat("drop-in hit, CUB's ", files, " headers on the client's disk"),
            absl::StrCat("`stat` of its ", paths.size(), " paths"), seconds, 1.2);
}

double Slowest99th(const Hit& hit) {
  std::vector<double> times(20'000);
  for (double& time : times) time = SecondsFor(hit);
  return Quantile(times, 0.99);
}

}  // namespace

void LocalHits() {
  const Daemon daemon;
  void* drop_in = testing::LoadDropIn(daemon);
  const Hit hit(drop_in, testing::kSaxpy, {"-arch=sm_90"});
  const RawEcho echo = EchoLike(daemon, hit);
  const std::function<void()> round_trip = echo.Connect();
  Race(500, hit, round_trip);
  const Pair seconds = Race(20'000, hit, round_trip);
  PrintCost("drop-in hit, no headers", "raw socket round trip", seconds, 2);
  PrintCost("drop-in hit, no headers", "cuda.core's file cache", {seconds.ours, CoreCacheSeconds()},
            1);
  WithHeaders(daemon, drop_in);
  CHECK_EQ(daemon.Stats().fallbacks().ByteSizeLong(), 0U);
}

void Load() {
  const Daemon daemon;
  const Hit hit(testing::LoadDropIn(daemon), testing::kSaxpy, {"-arch=sm_90"});
  const RawEcho echo = EchoLike(daemon, hit);
  Slowest99th(hit);
  const double idle = Slowest99th(hit);
  {
    const uint32_t workers = daemon.Stats().workers().limit();
    std::vector<std::jthread> compilers(workers + 1);
    std::atomic<int> seed = 0;
    for (std::jthread& compiler : compilers) {
      compiler = std::jthread([&](const std::stop_token& stop) {
        while (!stop.stop_requested())
          daemon.client()
              .Compile(testing::Request({absl::StrCat("#define SEED ", ++seed,
                                                      "\n#include <cuda/std/complex>\n")}),
                       {.stop = stop})
              .IgnoreError();
      });
    }
    CHECK(daemon.Reaches([&](const v1::WorkerStats& state) { return state.busy() == workers; }));
    PrintCost("drop-in hit, 99th percentile, every worker busy", "idle", {Slowest99th(hit), idle},
              3);
  }
  CHECK(daemon.Reaches([](const v1::WorkerStats& state) { return state.busy() == 0; }));

  for (const auto& [clients, throughput] :
       {std::pair("threads", ThroughputOfThreads), std::pair("processes", ThroughputOfProcesses)}) {
    std::vector<double> ours;
    std::vector<double> raw;
    for (int round = 0; round < 5; ++round) {
      ours.push_back(throughput([&] { return std::cref(hit); }));
      raw.push_back(throughput([&] { return echo.Connect(); }));
    }
    const double ratio = Quantile(ours, 0.5) / Quantile(raw, 0.5);
    PrintRow(absl::StrCat("drop-in hits a second, 64 ", clients),
             absl::StrFormat("%.0f", Quantile(ours, 0.5)),
             absl::StrFormat("raw socket echo: %.0f", Quantile(raw, 0.5)),
             absl::StrFormat("%.2fx as many", ratio),
             ratio >= 0.6 ? "at least 0.6x" : "at least 0.6x, **missed**");
  }
  CHECK_EQ(daemon.Stats().fallbacks().ByteSizeLong(), 0U);
}

}  // namespace cujit::bench
