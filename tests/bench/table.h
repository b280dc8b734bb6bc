#ifndef CUJIT_TESTS_BENCH_TABLE_H_
#define CUJIT_TESTS_BENCH_TABLE_H_

#include <sched.h>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Timing things side by side, and printing them as rows of a Markdown table.
namespace cujit::bench {

double SecondsFor(const std::function<void()>& work);

// `share` is 0.5 for the median.
double Quantile(std::vector<double> samples, double share);

struct Pair {
  double ours = 0;
  double baseline = 0;
};

// The median seconds of each. They take turns, so that a change in the machine's speed hits both.
Pair Race(int rounds, const std::function<void()>& ours, const std::function<void()>& baseline);

// While it lives, this thread, and what it starts, may use only two cores.
class TwoCores {
 public:
  TwoCores();
  ~TwoCores() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_;
};

double ResidentMiB(pid_t pid, bool peak = false);

void PrintHead();
void PrintRow(std::string_view measure, std::string_view ours, std::string_view baseline,
              std::string_view result, std::string_view goal);

// Rows of times whose goal is ours / baseline at most `limit`, or baseline / ours at least
// `factor`.
void PrintCost(std::string_view measure, std::string_view baseline, Pair seconds, double limit);
void PrintSpeedUp(std::string_view measure, std::string_view baseline, Pair seconds, double factor);

// "260 us", "31.2 ms" or "2.10 s".
std::string Time(double seconds);

}  // namespace cujit::bench

#endif  // CUJIT_TESTS_BENCH_TABLE_H_
