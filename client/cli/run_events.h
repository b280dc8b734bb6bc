#ifndef CUJIT_CLIENT_CLI_RUN_EVENTS_H_
#define CUJIT_CLIENT_CLI_RUN_EVENTS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cujit::cli {

// A line of the file that client/common/run_log.h describes. Times are in microseconds.
struct Event {
  int64_t end() const { return start + spent; }
  // Whether something was compiled, or would have been.
  bool IsWork() const;

  std::string outcome;
  std::string tool;
  std::string name;
  // 0 if the client has not said, and then so are the ids.
  int64_t start = 0;
  int64_t spent = 0;
  int64_t saved = 0;
  int64_t queued = 0;
  int64_t process = 0;
  int64_t parent = 0;
  int64_t thread = 0;
  std::string program;
  std::string problem;
  std::vector<std::string> miss_reasons;
};

// In the order of their starts, each before those that lie within it. A damaged line is left out.
std::vector<Event> ReadEvents(std::string_view log);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_RUN_EVENTS_H_
