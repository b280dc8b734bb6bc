#include "client/cli/run_times.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/common/run_log.h"

namespace cujit::cli {
namespace {

// A process and one of its threads.
using ThreadId = std::pair<int64_t, int64_t>;

// Those that lie within no event of their own thread or of their parent process.
std::vector<const Event*> Outermost(std::span<const Event* const> events) {
  constexpr int64_t kAnyThread = -1;
  std::map<ThreadId, int64_t> busy_until;
  std::vector<const Event*> outermost;
  for (const Event* event : events) {
    int64_t& of_thread = busy_until[{event->process, event->thread}];
    int64_t& of_process = busy_until[{event->process, kAnyThread}];
    if (event->start == 0 ||
        event->end() > std::max(of_thread, busy_until[{event->parent, kAnyThread}]))
      outermost.push_back(event);
    of_thread = std::max(of_thread, event->end());
    of_process = std::max(of_process, event->end());
  }
  return outermost;
}

// A thread, from its first event to its last.
struct Thread {
  int64_t start;
  int64_t end = 0;
  int64_t saved = 0;
};

// For threads in the order of their starts, of which each overlaps an earlier one. Their work is
// shared among as many as ran at once, but no thread's own can be shared.
int64_t SavedSideBySide(std::span<const Thread> threads) {
  std::multiset<int64_t> ends;
  int64_t most_at_once = 1;
  int64_t total = 0;
  for (const Thread& thread : threads) {
    ends.erase(ends.begin(), ends.upper_bound(thread.start));
    ends.insert(thread.end);
    most_at_once = std::max(most_at_once, std::ssize(ends));
    total += thread.saved;
  }
  const auto [least, most] = std::ranges::minmax(threads, {}, &Thread::saved);
  return total > 0 ? std::max(total / most_at_once, most.saved)
                   : std::min(total / most_at_once, least.saved);
}

// For events of which none lies within another.
int64_t SavedByTheClock(std::span<const Event* const> events) {
  int64_t saved = 0;
  std::map<ThreadId, size_t> index_of;
  std::vector<Thread> threads;
  for (const Event* event : events) {
    if (event->start == 0) {  // Its client has not said when.
      saved += event->saved;
      continue;
    }
    const auto [row, is_new] =
        index_of.try_emplace({event->process, event->thread}, threads.size());
    Thread& thread = is_new ? threads.emplace_back(event->start) : threads[row->second];
    thread.end = event->end();
    thread.saved += event->saved;
  }
  for (auto first = threads.begin(); first != threads.end();) {
    auto last = first + 1;
    for (int64_t end = first->end; last != threads.end() && last->start < end; ++last)
      end = std::max(end, last->end);
    saved += SavedSideBySide({first, last});
    first = last;
  }
  return saved;
}

}  // namespace

Times AddedUp(std::span<const Event* const> events) {
  Times times;
  for (const Event* event : Outermost(events)) times.spent += event->spent;
  for (const Event* event : events) times.saved += event->saved;
  return times;
}

Times ByTheClock(std::span<const Event* const> events) {
  Times times;
  int64_t covered = 0;
  // Apart, since a graph that misses still gains by each of its kernels that hits.
  std::vector<const Event*> served;
  std::vector<const Event*> compiled;
  for (const Event* event : events) {
    times.spent += event->start == 0
                       ? event->spent
                       : std::max<int64_t>(0, event->end() - std::max(covered, event->start));
    if (event->start != 0) covered = std::max(covered, event->end());
    (event->outcome == common::kHit || event->outcome == common::kJoined ? served : compiled)
        .push_back(event);
  }
  times.saved = SavedByTheClock(Outermost(served)) + SavedByTheClock(Outermost(compiled));
  return times;
}

}  // namespace cujit::cli
