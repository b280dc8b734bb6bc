#include "client/common/run_log.h"

#include <fcntl.h>

#include <algorithm>

#include "base/unique_fd.h"

namespace cujit::common {

std::string_view OutcomeWord(uint64_t cache_outcome) {
  return cache_outcome == 2 ? "hit" : cache_outcome == 3 ? "joined" : "miss";
}

void LogCompile(const std::string& path, std::string_view outcome, double seconds,
                double compile_seconds) {
  if (path.empty()) return;
  // In microseconds, since the program's locale may have a decimal comma.
  const auto number = [](double value) {
    return " " + std::to_string(static_cast<int64_t>(value * 1e6));
  };
  const double saved = outcome == "miss" ? 0 : std::max(0.0, compile_seconds - seconds);
  const std::string line = std::string(outcome) + number(seconds) + number(saved) + "\n";
  const UniqueFd log(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written = write(log.get(), line.data(), line.size());
}

}  // namespace cujit::common
