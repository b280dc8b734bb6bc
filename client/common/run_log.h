// The file from which `cujit run --summary` and `--trace` report. Every process of the run appends
// a line to it for each compile.
//
// A line has fields between tabs, in which \\, \t and \n are escaped:
//
//   OUTCOME SPENT SAVED, END, QUEUED, PID, PARENT, THREAD, PROGRAM, TOOL, NAME, PROBLEM, REASON...
//
// Times are whole microseconds, and END is by the monotonic clock. Clients of the first release
// write only the first field. client/frameworks and client/python write the same from Python.
#ifndef CUJIT_CLIENT_COMMON_RUN_LOG_H_
#define CUJIT_CLIENT_COMMON_RUN_LOG_H_

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cujit::common {

inline constexpr char kRunLogVariable[] = "CUJIT_RUN_LOG";

// Under `cujit run --export`: the name that the daemon has given the run. Every request carries it.
inline constexpr char kRunVariable[] = "CUJIT_RUN";

// The outcomes. The first three are the daemon's.
inline constexpr std::string_view kHit = "hit";
inline constexpr std::string_view kJoined = "joined";
inline constexpr std::string_view kMiss = "miss";
// The program's own tool has compiled, and nothing is kept.
inline constexpr std::string_view kLocal = "local";
// cujit has stood aside, from something that may or may not have been a compile.
inline constexpr std::string_view kDeclined = "declined";
// A process has loaded the tool.
inline constexpr std::string_view kLoaded = "loaded";

// For the number of a cujit.v1.CacheOutcome.
std::string_view OutcomeWord(uint64_t cache_outcome);

inline double SecondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Something that has just ended.
struct RunEvent {
  std::string_view outcome;
  std::string_view tool;
  std::string_view name;
  // How long the process has waited for it, and how long it would have without cujit.
  double seconds = 0;
  double seconds_without = 0;
  // The part of `seconds` in which no worker was free.
  double queue_seconds = 0;
  // Why it was not served, or why a miss was not kept.
  std::string_view problem;
  std::vector<std::string> miss_reasons;
  // Default: this process's name.
  std::string_view program;
};

// Does nothing for an empty path, or under `ulimit -f`.
void LogEvent(const std::string& path, const RunEvent& event);

}  // namespace cujit::common

#endif  // CUJIT_CLIENT_COMMON_RUN_LOG_H_
