#include "client/common/run_log.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>

#include "base/unique_fd.h"

namespace cujit::common {
namespace {

// Whole numbers, since the program's locale may have a decimal comma.
std::string Microseconds(double seconds) {
  return std::to_string(static_cast<int64_t>(seconds * 1e6));
}

void AddField(std::string_view text, std::string& line) {
  line += '\t';
  for (const char c : text) {
    if (c == '\\' || c == '\t' || c == '\n') line += '\\';
    line += c == '\t' ? 't' : c == '\n' ? 'n' : c;
  }
}

}  // namespace

std::string_view OutcomeWord(uint64_t cache_outcome) {
  return cache_outcome == 2 ? kHit : cache_outcome == 3 ? kJoined : kMiss;
}

void LogEvent(const std::string& path, const RunEvent& event) {
  // A write past the limit on a file's size would kill the program.
  rlimit limit{};
  if (path.empty() || getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY)
    return;
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  std::string line = std::string(event.outcome) + " " + Microseconds(event.seconds) + " " +
                     Microseconds(event.seconds_without - event.seconds);
  for (const double seconds : {now.count(), event.queue_seconds})
    AddField(Microseconds(seconds), line);
  for (const int64_t id : {int64_t{getpid()}, int64_t{getppid()}, syscall(SYS_gettid)})
    AddField(std::to_string(id), line);
  AddField(event.program.empty() ? program_invocation_short_name : event.program, line);
  for (const std::string_view text : {event.tool, event.name, event.problem}) AddField(text, line);
  for (const std::string& reason : event.miss_reasons) AddField(reason, line);
  line += '\n';
  // In one write, so that lines of different processes do not mix.
  const UniqueFd log(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written = write(log.get(), line.data(), line.size());
}

}  // namespace cujit::common
