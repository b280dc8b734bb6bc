#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/faults/stress.h"
#include "tests/faults/workload.h"
#include "tests/support/daemon.h"

namespace cujit::faults {
namespace {

constexpr int kSamples = 100;
constexpr int kSamplesPerLine = 5;
// A sanitizer holds on to freed memory, and reports leaks itself.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kMemoryTells = false;
#else
constexpr bool kMemoryTells = true;
#endif

// What the daemon has allocated, without the pages of its programs.
double MebibytesOf(pid_t pid) {
  const std::string status = testing::Slurp(absl::StrCat("/proc/", pid, "/status"));
  const std::string_view field = absl::StrContains(status, "RssAnon:") ? "RssAnon:" : "VmRSS:";
  return std::stod(status.substr(status.find(field) + field.size())) / 1024;
}

double DescriptorsOf(pid_t pid) {
  return static_cast<double>(
      std::distance(std::filesystem::directory_iterator(absl::StrCat("/proc/", pid, "/fd")), {}));
}

double MedianOfQuarter(const std::vector<double>& samples, std::ptrdiff_t quarter) {
  std::vector<double> part(samples.begin() + quarter * kSamples / 4,
                           samples.begin() + (quarter + 1) * kSamples / 4);
  std::ranges::sort(part);
  return part[part.size() / 2];
}

// The first quarter fills the caches, so the last is held to the second.
void ExpectLevel(const char* what, const std::vector<double>& samples, double slack,
                 Workload& workload) {
  const double early = MedianOfQuarter(samples, 1);
  const double late = MedianOfQuarter(samples, 3);
  const double most = early * 1.1 + slack;
  std::cout << absl::StrFormat("%s: %.1f in the second quarter, %.1f in the last; at most %.1f\n",
                               what, early, late, most);
  if (late > most) workload.Fault(absl::StrCat(what, " did not level off"));
}

void RunClient(const ClientOptions& options, Random random, Workload& workload,
               const std::stop_token& stop) {
  constexpr Workload::Kind kMix[] = {Workload::kRepeat, Workload::kRepeat,    Workload::kRepeat,
                                     Workload::kHeader, Workload::kFetch,     Workload::kBulk,
                                     Workload::kBulk,   Workload::kTruncated, Workload::kFresh,
                                     Workload::kFresh,  Workload::kMistake,   Workload::kMistake};
  while (!stop.stop_requested()) {
    const Client client(options);  // Connections come and go.
    for (uint64_t calls = random() % 200; calls > 0 && !stop.stop_requested(); --calls)
      workload.Send(kMix[random() % std::size(kMix)], client, random);
    workload.Send(Workload::kAbandoned, client, random);
  }
}

}  // namespace

bool Soak(uint64_t seed, int clients, int seconds, int requests) {
  Workload workload([](const absl::Status&) { return false; });
  // Small caches, which are full early.
  testing::Daemon daemon({.flags = {"--max-size=4M", "--memory-cache=1M"}});
  std::vector<std::jthread> threads;
  threads.reserve(clients);
  for (int i = 0; i < clients; ++i) {
    threads.emplace_back([&, i](const std::stop_token& stop) {
      RunClient(
          {.address = i % 2 == 0 ? "unix:" + daemon.socket() : "local:" + daemon.local_socket()},
          Random(seed + i), workload, stop);
    });
  }

  std::vector<double> memory;
  std::vector<double> descriptors;
  const absl::Time start = absl::Now();
  std::cout << "seconds  distinct     MiB  descriptors\n";
  while (memory.size() < kSamples && !workload.failed()) {
    absl::SleepFor(absl::Milliseconds(5));
    const double elapsed = absl::ToDoubleSeconds(absl::Now() - start);
    const double progress =
        std::min(elapsed / seconds, static_cast<double>(workload.distinct()) / requests);
    if (progress * kSamples < static_cast<double>(memory.size() + 1)) continue;
    memory.push_back(MebibytesOf(daemon.pid()));
    descriptors.push_back(DescriptorsOf(daemon.pid()));
    if (memory.size() % kSamplesPerLine == 0) {
      std::cout << absl::StrFormat("%7.0f %9d %7.1f %12.0f\n", elapsed, workload.distinct(),
                                   memory.back(), descriptors.back())
                << std::flush;
    }
  }
  for (std::jthread& thread : threads) thread.request_stop();
  threads.clear();

  if (!workload.failed()) {
    if (kMemoryTells) ExpectLevel("MiB", memory, /*slack=*/4, workload);
    ExpectLevel("descriptors", descriptors, /*slack=*/4, workload);
    if (!daemon.Reaches([](const auto& now) { return now.busy() == 0 && now.waiting() == 0; }))
      workload.Fault("jobs are left although every client has gone");
  }
  if (const testing::Outcome end = daemon.Stop(SIGTERM); end.status != 0) {
    std::cout << end.err.substr(end.err.size() - std::min<size_t>(end.err.size(), 8000));
    workload.Fault(absl::StrCat("the daemon ended with status ", end.status));
  }
  workload.PrintTally();
  return !workload.failed();
}

}  // namespace cujit::faults
