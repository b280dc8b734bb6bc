#include "client/cli/trace.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/json.h"
#include "client/cli/output_path.h"
#include "client/common/run_log.h"

namespace cujit::cli {
namespace {

constexpr std::string_view kStart = R"({"cujit": 1, "traceEvents": [)";

// The rows of one process. A viewer needs the slices of a row to nest, which those of a thread do
// not in a batch, so they get rows by what is free.
class Rows {
 public:
  // For events in the order of their starts.
  size_t Place(const Event& event) {
    size_t chosen = open_.size();
    for (size_t row = open_.size(); row-- > 0;) {
      std::erase_if(open_[row], [&](const Event* one) { return one->end() <= event.start; });
      if (open_[row].empty()) chosen = row;
    }
    const auto around = std::ranges::find_if(open_, [&](const std::vector<const Event*>& row) {
      return !row.empty() && row.back()->thread == event.thread &&
             row.back()->end() >= event.end() &&
             row.back()->start + row.back()->queued <= event.start;
    });
    if (around != open_.end()) chosen = around - open_.begin();
    if (chosen == open_.size()) open_.emplace_back();
    open_[chosen].push_back(&event);
    return chosen;
  }

 private:
  // For each row, the events that have not ended, from the outermost in.
  std::vector<std::vector<const Event*>> open_;
};

std::string_view VerbOf(const Event& event) {
  return event.outcome == common::kMiss       ? "compile"
         : event.outcome == common::kJoined   ? "wait for"
         : event.outcome == common::kLocal    ? "compile locally"
         : event.outcome == common::kDeclined ? "not served"
                                              : std::string_view(event.outcome);
}

std::string ArgumentsOf(const Event& event) {
  std::string text = absl::StrFormat(R"("outcome": %s, "thread": %d, "saved_us": %d)",
                                     JsonString(event.outcome), event.thread, event.saved);
  if (!event.problem.empty()) absl::StrAppend(&text, R"(, "problem": )", JsonString(event.problem));
  if (!event.miss_reasons.empty())
    absl::StrAppend(&text, R"(, "why": )", JsonString(absl::StrJoin(event.miss_reasons, "; ")));
  return text;
}

class Writer {
 public:
  explicit Writer(int64_t start) : start_(start) {}

  void Add(const Event& event, std::string_view name) {
    if (!processes_.contains(event.process)) {
      lines_.push_back(
          absl::StrFormat(R"({"ph": "M", "name": "process_name", "pid": %d, "args": {"name": %s}})",
                          event.process, JsonString(event.program)));
    }
    // Perfetto takes a row's number for that of a thread, of which no two processes have the same.
    const auto [row, is_new] = row_numbers_.try_emplace(
        {event.process, processes_[event.process].Place(event)}, row_numbers_.size() + 1);
    const int64_t number = kAboveAnyProcess + row->second;
    if (is_new) {
      lines_.push_back(absl::StrFormat(
          R"({"ph": "M", "name": "thread_name", "pid": %d, "tid": %d, "args": {"name": "compiles"}})",
          event.process, number));
    }
    const auto add_slice = [&](std::string_view title, int64_t duration) {
      lines_.push_back(absl::StrFormat(
          R"({"ph": "X", "name": %s, "cat": %s, "ts": %d, "dur": %d, "pid": %d, "tid": %d, "args": {%s}})",
          JsonString(title), JsonString(event.tool), event.start - start_, duration, event.process,
          number, ArgumentsOf(event)));
    };
    add_slice(name, event.spent);
    if (event.queued > 0) add_slice("wait for a worker", std::min(event.queued, event.spent));
  }

  std::string Text() const {
    return absl::StrCat(kStart, "\n", absl::StrJoin(lines_, ",\n"), "\n]}\n");
  }

 private:
  static constexpr int64_t kAboveAnyProcess = 10'000'000;

  const int64_t start_;
  std::map<int64_t, Rows> processes_;
  std::map<std::pair<int64_t, size_t>, int64_t> row_numbers_;
  std::vector<std::string> lines_;
};

}  // namespace

std::string Trace(const Event& run, std::span<const Event> events) {
  Writer writer(run.start);
  writer.Add(run, run.name);
  for (const Event& event : events) {
    if (event.start == 0 || event.outcome == common::kLoaded) continue;
    writer.Add(event, absl::StrCat(VerbOf(event), " ", event.name, event.name.empty() ? "" : " ",
                                   "(", event.tool, ")"));
  }
  return writer.Text();
}

absl::Status CheckTracePath(const std::string& path) {
  return CheckOutputPath(path, "a trace", kStart);
}

}  // namespace cujit::cli
