#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/faults/stress.h"
#include "tests/faults/workload.h"
#include "tests/support/command.h"
#include "tests/support/paths.h"
#include "tests/support/scratch.h"

namespace cujit::faults {
namespace {

namespace fs = std::filesystem;
using testing::ChildrenOf;

// What a client may be told when the daemon or a worker is killed under it.
bool FollowsAKill(const absl::Status& status) {
  return absl::IsUnavailable(status) ||
         (absl::IsInternal(status) && absl::StrContains(status.message(), "signal 9")) ||
         (absl::IsUnknown(status) && absl::StrContains(status.message(), "cujitd did not start"));
}

// Does the harm. It never starts or mends anything: daemons come from the clients, on demand.
class Saboteur {
 public:
  Saboteur(std::string dir, uint64_t seed) : dir_(std::move(dir)), random_(seed) {
    // So every daemon, though it detaches, is a child of this process and no other is ever killed.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  }

  void Round() {
    Pause(100);
    if (OneIn(3)) KillAWorker();
    if (OneIn(12)) DamageAFile();
    Pause(30);
    {
      // Keeps the clients from starting the next daemon too early.
      const UniqueFd lock(open((dir_ + "/start.lock").c_str(), O_RDWR | O_CLOEXEC));
      flock(lock.get(), LOCK_EX);
      KillDaemons();
      if (OneIn(4)) DamageAFile();
    }
    if (OneIn(8)) {  // While it recovers the store.
      Pause(60);
      KillDaemons();
    }
  }

  void KillDaemons() {
    for (const pid_t child : ChildrenOf(getpid())) {
      if (!absl::StrContains(ReadFile(absl::StrFormat("/proc/%d/cmdline", child)).value_or(""),
                             dir_))
        continue;
      daemons += kill(child, SIGKILL) == 0;
      waitpid(child, nullptr, 0);
    }
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;  // Their workers.
  }

  int daemons = 0;
  int workers = 0;
  int truncations = 0;
  int flips = 0;

 private:
  bool OneIn(int count) { return random_() % count == 0; }
  void Pause(int most_milliseconds) {
    absl::SleepFor(absl::Microseconds(random_() % (most_milliseconds * 1000)));
  }

  void KillAWorker() {
    for (const pid_t daemon : ChildrenOf(getpid())) {
      const std::vector<pid_t> all = ChildrenOf(daemon);
      if (!all.empty()) workers += kill(all[random_() % all.size()], SIGKILL) == 0;
    }
  }

  void DamageAFile() {
    std::vector<fs::path> files;
    std::error_code gone;
    for (fs::recursive_directory_iterator file(dir_ + "/store", gone), end; file != end;
         file.increment(gone)) {
      if (file->is_regular_file(gone) && FileStamp::Of(file->path()).size > 0)
        files.push_back(file->path());
    }
    if (files.empty()) return;
    const fs::path& victim = files[random_() % files.size()];
    const UniqueFd file(open(victim.c_str(), O_RDWR | O_CLOEXEC));
    const off_t size = lseek(file.get(), 0, SEEK_END);
    if (size <= 0) return;
    // A table's index and footer are at its end.
    const auto offset =
        static_cast<off_t>(size - 1 - random_() % (OneIn(3) ? std::min<off_t>(size, 100) : size));
    if (OneIn(2)) {
      truncations += ftruncate(file.get(), offset) == 0;
    } else if (uint8_t byte = 0; pread(file.get(), &byte, 1, offset) == 1) {
      // A higher digit there is a newer format, which is rightly left alone.
      byte ^= victim.filename() == "FORMAT" ? 0x80 : 1 << (random_() % 8);
      flips += pwrite(file.get(), &byte, 1, offset) == 1;
    }
  }

  const std::string dir_;
  Random random_;
};

// Within a minute a compile is right and the store is in use.
bool Recovers(Workload& workload, const Client& client, Random& random) {
  std::string problem = "no right answer";
  const bool recovered = testing::Eventually([&] {
    if (!workload.Send(Workload::kFresh, client, random)) return workload.failed();
    const absl::StatusOr<v1::GetStatsResponse> stats = client.GetStats();
    problem = stats.ok() ? stats->store().problem() : stats.status().ToString();
    return problem.empty();
  });
  if (!recovered) workload.Fault("the daemon did not come back by itself: " + problem);
  return !workload.failed();
}

}  // namespace

bool Crash(uint64_t seed, int clients, int kills) {
  const testing::Scratch scratch;
  const std::string dir = scratch / "daemon";
  // A small store that is always evicting, and no memory tier to hide its damage.
  for (const auto& [name, value] : {std::pair<const char*, std::string>{"CUJIT_MAX_SIZE", "4M"},
                                    {"CUJIT_MEMORY_CACHE", "0"},
                                    {"CUJIT_TOOLKIT", testing::PinnedToolkit()},
                                    {"CUJIT_NO_SEARCH", "1"},
                                    {"CUJIT_DRIVER", "none"}})
    setenv(name, value.c_str(), 1);
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV", "PATH"})
    unsetenv(name);  // The clients would name other toolkits.
  const ClientOptions starting = {.dir = dir,
                                  .daemon_program = testing::Runfile("deploy/bin/cujitd")};
  const ClientOptions local = {.address = "local:" + dir + "/local.sock"};

  Workload workload(FollowsAKill);
  Saboteur saboteur(dir, seed);
  const Client client(starting);
  Random random(seed);
  std::vector<std::jthread> threads;
  threads.reserve(clients);
  for (int i = 0; i < clients; ++i) {
    threads.emplace_back([&, i](const std::stop_token& stop) {
      constexpr Workload::Kind kMix[] = {Workload::kRepeat, Workload::kRepeat, Workload::kHeader,
                                         Workload::kFetch,  Workload::kFetch,  Workload::kBulk,
                                         Workload::kBulk,   Workload::kMistake};
      const Client own(i % 2 == 0 ? starting : local);
      for (Random choice(seed + 1 + i); !stop.stop_requested();) {
        if (!workload.Send(kMix[choice() % std::size(kMix)], own, choice))
          absl::SleepFor(absl::Milliseconds(10));
      }
    });
  }

  const absl::Time start = absl::Now();
  for (int reported = 0; Recovers(workload, client, random) && saboteur.daemons < kills;) {
    saboteur.Round();
    if (saboteur.daemons / 100 > reported)
      std::cout << ++reported * 100 << " kills\n" << std::flush;
  }
  threads.clear();
  if (workload.failed()) {
    const std::string log = ReadFile(dir + "/cujitd.log").value_or("");
    std::cout << log.substr(log.size() - std::min<size_t>(log.size(), 4000));
  }
  std::cout << absl::StrFormat(
      "%d daemons and %d workers killed, %d files truncated and %d bits flipped in %.0f s\n",
      saboteur.daemons, saboteur.workers, saboteur.truncations, saboteur.flips,
      absl::ToDoubleSeconds(absl::Now() - start));
  saboteur.KillDaemons();
  workload.PrintTally();
  return !workload.failed();
}

}  // namespace cujit::faults
