#include "client/common/run_log.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <cerrno>

#include "client/common/system.h"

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
  if (path.empty() || LimitsFileSize()) return;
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
  const int programs_errno = errno;
  [[maybe_unused]] const ssize_t written = write(
      AboveStandardStreams(UniqueFd(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC))).get(),
      line.data(), line.size());
  errno = programs_errno;
}

}  // namespace cujit::common
