#include "tests/bench/throughput.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "absl/log/check.h"
#include "absl/time/clock.h"
#include "tests/bench/table.h"

namespace cujit::bench {
namespace {

// What the clients share. Each counts in a cache line of its own.
struct Tally {
  struct alignas(64) Client {
    std::atomic<uint64_t> calls = 0;
  };

  void Run(const MakeClient& make, Client& client) const {
    for (const std::function<void()> call = make(); !over; ++client.calls) call();
  }

  // It waits until every client has begun, and ends the run.
  double Measure() {
    while (std::ranges::any_of(clients, [](const Client& client) { return client.calls == 0; }))
      absl::SleepFor(absl::Milliseconds(10));
    const auto sum = [&] {
      uint64_t calls = 0;
      for (const Client& client : clients) calls += client.calls;
      return calls;
    };
    uint64_t calls = 0;
    const double seconds = SecondsFor([&] {
      const uint64_t before = sum();
      absl::SleepFor(absl::Seconds(1));
      calls = sum() - before;
    });
    over = true;
    return static_cast<double>(calls) / seconds;
  }

  std::array<Client, 64> clients;
  std::atomic<bool> over = false;
};

}  // namespace

double ThroughputOfThreads(const MakeClient& make) {
  Tally tally;
  std::vector<std::jthread> threads;
  threads.reserve(tally.clients.size());
  for (Tally::Client& client : tally.clients)
    threads.emplace_back([&] { tally.Run(make, client); });
  return tally.Measure();
}

double ThroughputOfProcesses(const MakeClient& make) {
  void* shared =
      mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(shared != MAP_FAILED);
  Tally& tally = *std::construct_at(static_cast<Tally*>(shared));
  std::vector<pid_t> children;
  for (Tally::Client& client : tally.clients) {
    if (children.emplace_back(fork()) != 0) continue;
    tally.Run(make, client);
    _exit(0);
  }
  const double rate = tally.Measure();
  for (const pid_t child : children) waitpid(child, nullptr, 0);
  munmap(shared, sizeof(Tally));
  return rate;
}

}  // namespace cujit::bench
