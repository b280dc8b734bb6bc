#include "tests/bench/table.h"

#include <algorithm>
#include <chrono>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/files.h"

namespace cujit::bench {

double SecondsFor(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double Quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return samples.at(static_cast<size_t>(share * static_cast<double>(samples.size())));
}

Pair Race(int rounds, const std::function<void()>& ours, const std::function<void()>& baseline) {
  std::vector<double> our_times;
  std::vector<double> baseline_times;
  for (int i = 0; i < rounds; ++i) {
    our_times.push_back(SecondsFor(ours));
    baseline_times.push_back(SecondsFor(baseline));
  }
  return {Quantile(our_times, 0.5), Quantile(baseline_times, 0.5)};
}

TwoCores::TwoCores() {
  sched_getaffinity(0, sizeof before_, &before_);
  cpu_set_t two = before_;
  for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&two) > 2; --cpu) CPU_CLR(cpu, &two);
  sched_setaffinity(0, sizeof two, &two);
}

double ResidentMiB(pid_t pid, bool peak) {
  const std::string status = ReadFile(absl::StrFormat("/proc/%d/status", pid)).value_or("");
  const size_t row = status.find(peak ? "VmHWM:" : "VmRSS:");
  return row == std::string::npos ? 0 : std::stod(status.substr(row + 6)) / 1024;  // It has ended.
}

void PrintHead() {
  std::cout << "| Measure | cujit | Baseline | Result | Goal |\n|---|---|---|---|---|\n";
}

void PrintRow(std::string_view measure, std::string_view ours, std::string_view baseline,
              std::string_view result, std::string_view goal) {
  std::cout << absl::StrFormat("| %s | %s | %s | %s | %s |\n", measure, ours, baseline, result,
                               goal)
            << std::flush;
}

void PrintCost(std::string_view measure, std::string_view baseline, Pair seconds, double limit) {
  const double ratio = seconds.ours / seconds.baseline;
  PrintRow(measure, Time(seconds.ours), absl::StrCat(baseline, ": ", Time(seconds.baseline)),
           absl::StrFormat("%.2fx the time", ratio),
           absl::StrFormat("at most %gx%s", limit, ratio <= limit ? "" : ", **missed**"));
}

void PrintSpeedUp(std::string_view measure, std::string_view baseline, Pair seconds,
                  double factor) {
  const double ratio = seconds.baseline / seconds.ours;
  PrintRow(measure, Time(seconds.ours), absl::StrCat(baseline, ": ", Time(seconds.baseline)),
           absl::StrFormat("%.2fx faster", ratio),
           absl::StrFormat("at least %.3gx%s", factor, ratio >= factor ? "" : ", **missed**"));
}

std::string Time(double seconds) {
  if (seconds < 1e-3) return absl::StrFormat("%.3g us", seconds * 1e6);
  return seconds < 1 ? absl::StrFormat("%.3g ms", seconds * 1e3)
                     : absl::StrFormat("%.3g s", seconds);
}

}  // namespace cujit::bench
