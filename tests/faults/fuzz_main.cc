// Feeds each of cujit's own parsers mutants of valid input. docs/robustness.md gives the method.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/log/check.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/process.h"
#include "tests/faults/fuzz_target.h"
#include "tests/faults/mutator.h"

ABSL_FLAG(std::string, target, "", "The one target to run. Default: each in turn");
ABSL_FLAG(uint64_t, seed, 1, "Seeds the mutations");
ABSL_FLAG(uint64_t, runs, 10000, "How many inputs each target gets");
ABSL_FLAG(uint32_t, seconds, 0, "Instead of --runs: how long each target runs");
ABSL_FLAG(uint64_t, first, 0, "The number of the first input");

namespace cujit::faults {
namespace {

using absl::GetFlag;
using MakeTarget = FuzzTarget (*)(const testing::Scratch&);

constexpr std::pair<std::string_view, MakeTarget> kTargets[] = {
    {"binaries", BinariesTarget},  {"text", TextTarget}, {"frames", FramesTarget},
    {"messages", MessagesTarget},  {"rows", RowsTarget}, {"records", RecordsTarget},
    {"recording", RecordingTarget}};
// An input that takes longer has hung.
constexpr unsigned kSecondsPerInput = 60;

struct Progress {
  uint64_t runs = 0;
  uint64_t accepted = 0;
};

void Loop(const FuzzTarget& target, Progress& progress) {
  for (const std::string& sample : target.samples)
    CHECK(target.parse(sample)) << "sample " << &sample - target.samples.data() << " is not valid";
  const uint32_t seconds = GetFlag(FLAGS_seconds);
  const absl::Time end = absl::Now() + absl::Seconds(seconds);
  for (; seconds == 0 ? progress.runs < GetFlag(FLAGS_runs) : absl::Now() < end; ++progress.runs) {
    const std::string mutant =
        Mutant(target.samples, GetFlag(FLAGS_seed), GetFlag(FLAGS_first) + progress.runs);
    // With no spare byte after it, so that a sanitizer sees any read past the end.
    const std::vector<char> exact(mutant.begin(), mutant.end());
    alarm(kSecondsPerInput);
    progress.accepted += target.parse({exact.data(), exact.size()});
  }
}

// In a child, so that the input can be named however it ends.
bool Fuzz(std::string_view name, MakeTarget make) {
  const testing::Scratch folder;
  void* const shared =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  PCHECK(shared != MAP_FAILED);
  Progress& progress = *new (shared) Progress;
  const pid_t child = fork();
  PCHECK(child >= 0);
  if (child == 0) {
    Loop(make(folder), progress);
    std::exit(0);
  }
  const int status = Reap(child);
  std::cout << absl::StrFormat("%-10s %10d inputs, %10d accepted\n", name, progress.runs,
                               progress.accepted);
  if (status != 0) {
    std::cout << absl::StrFormat(
        "FAILED with %s. To repeat: --target=%s --seed=%d --first=%d --runs=1\n",
        DescribeExit(status), name, GetFlag(FLAGS_seed), GetFlag(FLAGS_first) + progress.runs);
  }
  std::cout.flush();
  return status == 0;
}

}  // namespace
}  // namespace cujit::faults

int main(int argc, char** argv) {
  using cujit::faults::kTargets;
  const size_t words = absl::ParseCommandLine(argc, argv).size();
  absl::InitializeLog();
  // Protobuf logs each string that is not UTF-8.
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  const std::string wanted = absl::GetFlag(FLAGS_target);
  const auto is_wanted = [&](const auto& row) { return wanted.empty() || row.first == wanted; };
  if (words > 1 || std::ranges::none_of(kTargets, is_wanted)) {
    std::cerr
        << "usage: fuzz [--target=NAME] [--runs=N | --seconds=N] [--seed=N]\nThe targets are:";
    for (const auto& [name, make] : kTargets) std::cerr << " " << name;
    std::cerr << "\n";
    return 2;
  }
  bool passed = true;
  for (const auto& row : kTargets) {
    if (is_wanted(row)) passed &= cujit::faults::Fuzz(row.first, row.second);
  }
  return passed ? 0 : 1;
}
