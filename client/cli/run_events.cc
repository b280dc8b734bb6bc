#include "client/cli/run_events.h"

#include <algorithm>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/common/run_log.h"

namespace cujit::cli {
namespace {

constexpr size_t kFieldsBeforeReasons = 10;

std::optional<Event> ReadEvent(std::string_view line) {
  std::vector<std::string> fields;
  for (const std::string_view field : absl::StrSplit(line, '\t'))
    fields.push_back(absl::StrReplaceAll(field, {{"\\\\", "\\"}, {"\\t", "\t"}, {"\\n", "\n"}}));
  const std::vector<std::string_view> first = absl::StrSplit(fields[0], ' ');
  Event event{.outcome = std::string(first[0]), .tool = "library"};
  if (first.size() != 3 || !absl::SimpleAtoi(first[1], &event.spent) ||
      !absl::SimpleAtoi(first[2], &event.saved))
    return std::nullopt;
  if (fields.size() < kFieldsBeforeReasons) return event;

  auto field = fields.begin() + 1;
  for (int64_t* number :
       {&event.start, &event.queued, &event.process, &event.parent, &event.thread}) {
    if (!absl::SimpleAtoi(*field++, number)) return std::nullopt;
  }
  event.start -= event.spent;
  for (std::string* text : {&event.program, &event.tool, &event.name, &event.problem})
    *text = std::move(*field++);
  event.miss_reasons.assign(field, fields.end());
  return event;
}

}  // namespace

bool Event::IsWork() const { return outcome != common::kDeclined && outcome != common::kLoaded; }

std::vector<Event> ReadEvents(std::string_view log) {
  std::vector<Event> events;
  for (const std::string_view line : absl::StrSplit(log, '\n')) {
    if (std::optional<Event> event = ReadEvent(line)) events.push_back(*std::move(event));
  }
  std::ranges::stable_sort(events, {},
                           [](const Event& event) { return std::pair(event.start, -event.spent); });
  return events;
}

}  // namespace cujit::cli
