#include "client/cli/summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/process.h"
#include "client/cli/display.h"
#include "client/cli/run_times.h"
#include "client/cli/static_program.h"
#include "client/common/run_log.h"

namespace cujit::cli {
namespace {

using common::kMiss;

constexpr size_t kSlowestShown = 5;
constexpr size_t kNamesShown = 3;
constexpr size_t kGroupsShown = 20;

double Seconds(int64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }

// Of some compiles and hits.
struct Tally {
  int count(std::string_view outcome) const {
    return static_cast<int>(std::ranges::count(events, outcome, &Event::outcome));
  }

  std::vector<const Event*> events;
};

std::string Totals(std::span<const Event> events) {
  Tally all;
  std::map<std::string_view, Tally> tools;
  for (const Event& event : events) {
    if (!event.IsWork()) continue;
    all.events.push_back(&event);
    tools[event.tool].events.push_back(&event);
  }
  const Times clock = ByTheClock(all.events);
  std::string out = absl::StrFormat(
      "cujit: %d compiled, %d hits, %d joined, %d compiled locally; %.2f s spent, %.2f s %s\n",
      all.count(kMiss), all.count(common::kHit), all.count(common::kJoined),
      all.count(common::kLocal), Seconds(clock.spent), std::abs(Seconds(clock.saved)),
      Seconds(clock.saved) < 0 ? "lost" : "saved");
  if (tools.empty()) return out;
  out +=
      "  tool       compiled   hits  joined  locally      spent      saved  (all processes added "
      "up)\n";
  for (const auto& [tool, tally] : tools) {
    const Times sum = AddedUp(tally.events);
    absl::StrAppendFormat(&out, "  %-10s %8d %6d %7d %8d %8.2f s %8.2f s\n", Printable(tool),
                          tally.count(kMiss), tally.count(common::kHit),
                          tally.count(common::kJoined), tally.count(common::kLocal),
                          Seconds(sum.spent), Seconds(sum.saved));
  }
  return out;
}

std::string Slowest(std::span<const Event> events) {
  std::vector<const Event*> compiles;
  for (const Event& event : events) {
    // A program that runs by itself takes the launcher's place, so its time is not known.
    const bool is_timed = event.outcome == common::kLocal && event.spent + event.saved > 0;
    if (event.outcome == kMiss || is_timed) compiles.push_back(&event);
  }
  if (compiles.empty()) return "";
  std::ranges::stable_sort(compiles, std::greater(), &Event::spent);
  compiles.resize(std::min(compiles.size(), kSlowestShown));
  std::string out = "cujit: the slowest compiles:\n";
  for (const Event* event : compiles) {
    absl::StrAppendFormat(&out, "  %8s  %-10s %s\n", Time(Seconds(event->spent)),
                          Printable(event->tool),
                          event->name.empty() ? "(no name)" : Printable(event->name));
  }
  return out;
}

// Events of one tool of which the same is said.
struct Group {
  // Such as "a.cu, b.cu, c.cu and 2 more". Empty if none has a name.
  std::string Names() const {
    std::vector<std::string_view> shown;
    for (const Event* event : events) {
      if (!event->name.empty() && shown.size() < kNamesShown &&
          std::ranges::count(shown, event->name) == 0)
        shown.push_back(event->name);
    }
    const size_t others = events.size() - shown.size();
    return Printable(absl::StrJoin(shown, ", ")) +
           (shown.empty() || others == 0 ? "" : absl::StrCat(" and ", others, " more"));
  }

  std::vector<const Event*> events;
  int64_t spent = 0;
};

// Gives `describe` each group, the costliest first. An event with an empty `key_of` is in none.
template <typename Key, typename Describe>
std::string ListGroups(std::span<const Event> events, Key key_of, Describe describe) {
  std::map<std::pair<std::string_view, std::string>, Group> by_key;
  for (const Event& event : events) {
    std::string key = key_of(event);
    if (key.empty()) continue;
    Group& group = by_key[{event.tool, std::move(key)}];
    group.events.push_back(&event);
    group.spent += event.spent;
  }
  std::vector<Group> groups;
  groups.reserve(by_key.size());
  for (auto& [key, group] : by_key) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater(), &Group::spent);
  std::string out;
  for (size_t i = 0; i < std::min(groups.size(), kGroupsShown); ++i)
    out += describe(*groups[i].events.front(), groups[i].Names());
  if (groups.size() > kGroupsShown)
    absl::StrAppend(&out, "  and ", groups.size() - kGroupsShown, " more, which --trace has\n");
  return out;
}

// Without the two digests that some end in, so that alike reasons are listed together.
std::vector<std::string> ShortReasons(const Event& event) {
  std::vector<std::string> reasons;
  for (const std::string& reason : event.miss_reasons) {
    const size_t digests = reason.rfind(": sha256 ");
    const bool has_two =
        digests != std::string::npos && absl::StrContains(reason.substr(digests), " now, sha256 ");
    reasons.push_back(has_two ? reason.substr(0, digests) + " has changed" : reason);
  }
  return reasons;
}

std::string MissReasons(std::span<const Event> events) {
  const std::string lines = ListGroups(
      events, [](const Event& event) { return absl::StrJoin(ShortReasons(event), "\n"); },
      [](const Event& first, const std::string& names) {
        std::string text = absl::StrCat("  ", Printable(first.tool), " ", names, "\n");
        for (const std::string& reason : ShortReasons(first))
          absl::StrAppend(&text, "    ", Printable(reason), "\n");
        return text;
      });
  return lines.empty() ? "" : "cujit: why they missed:\n" + lines;
}

std::string Problems(std::span<const Event> events) {
  const auto what = [](const Event& event) {
    return absl::StrCat(event.outcome == kMiss ? " was not kept: " : " was not served: ",
                        event.problem);
  };
  return ListGroups(
      events, [&](const Event& event) { return event.problem.empty() ? "" : what(event); },
      [&](const Event& first, const std::string& names) {
        return absl::StrCat("cujit: ", Printable(first.tool + what(first)),
                            names.empty() ? "" : " (" + names + ")", "\n");
      });
}

// For a run in which nothing was compiled or served.
std::string WhyNothing(std::span<const Event> events, const std::string& command) {
  std::set<std::string> loaded;
  for (const Event& event : events) {
    if (event.outcome == common::kLoaded) loaded.insert(Printable(event.tool));
  }
  for (const Event& event : events) {
    if (event.outcome == common::kDeclined) loaded.erase(event.tool);
  }
  if (!loaded.empty()) {
    return absl::StrCat("cujit: the program loaded ", absl::StrJoin(loaded, ", "),
                        " and compiled nothing there. Its own cache may have had everything.\n");
  }
  if (!events.empty()) return "";
  if (IsStatic(FindProgram(command)))
    return "cujit: " + Printable(command) + " is linked statically, so cujit cannot see into it.\n";
  return "cujit: no process used a compiler that cujit serves. A compiler is not seen if it is "
         "linked statically, as in Warp, or if its process lacks LD_PRELOAD or has `ulimit -f`. "
         "See `cujit doctor`.\n";
}

}  // namespace

std::string Summary(std::span<const Event> events, const std::string& command) {
  return absl::StrCat(
      Totals(events), Slowest(events), MissReasons(events), Problems(events),
      std::ranges::any_of(events, &Event::IsWork) ? "" : WhyNothing(events, command));
}

}  // namespace cujit::cli
