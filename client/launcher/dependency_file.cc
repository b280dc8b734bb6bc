#include "client/launcher/dependency_file.h"

#include <algorithm>

#include "client/common/system.h"

namespace cujit::launcher {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
// Comes before a text that is kept unchanged.
constexpr std::string_view kAsItWas = "# as it was\n";

// Breaks the first line, "TARGET: NAME NAME...", as gcc's mkdeps.cc or clang's DependencyFile.cpp.
std::string BreakLines(std::string_view text, LineBreaks line_breaks) {
  const std::string_view rule = text.substr(0, text.find('\n'));
  const bool gcc = line_breaks == LineBreaks::kGcc;
  std::string broken;
  size_t column = 0;
  for (const std::string& name : common::Split(rule, ' ')) {
    if (column > 0 && column + name.size() > 72) {
      broken += gcc ? " \\\n" : " \\\n ";
      column = gcc ? 0 : 2;
    }
    if (!broken.empty()) broken += ' ', ++column;
    broken += name;
    column += name.size();
  }
  return broken.append(text.substr(rule.size()));
}

std::string JoinLines(std::string_view text) {
  std::string joined;
  for (size_t at = 0; (at = text.find(" \\\n")) != kNowhere;) {
    joined.append(text.substr(0, at)).append(" ");
    text.remove_prefix(std::min(text.find_first_not_of(' ', at + 3), text.size()));
  }
  return joined.append(text);
}

}  // namespace

std::string ShowDependencies(std::string_view kept, LineBreaks line_breaks, const Places& places) {
  if (kept.starts_with(kAsItWas)) return std::string(kept.substr(kAsItWas.size()));
  const std::string text = places.Show(kept);
  return line_breaks == LineBreaks::kAfterEachName ? text : BreakLines(text, line_breaks);
}

std::string HideDependencies(std::string_view text, const Invocation& invocation, Places& places,
                             const std::function<bool(std::string_view path)>& was_read) {
  const std::string joined =
      invocation.line_breaks == LineBreaks::kAfterEachName ? std::string(text) : JoinLines(text);
  std::string kept;
  bool understood = true;
  for (size_t start = 0; start < joined.size();) {
    const size_t end = std::min(joined.find_first_of(" \n:", start), joined.size());
    const std::string_view name = std::string_view(joined).substr(start, end - start);
    if (start == 0) {
      if (name != invocation.output && !invocation.names_its_target) places.Pin(invocation.output);
    } else if (!name.empty() && name != "\\") {
      understood &= was_read(name);
    }
    kept.append(places.Hide(name)).append(joined, end, 1);
    start = end + 1;
  }
  if (understood && ShowDependencies(kept, invocation.line_breaks, places) == text) return kept;
  places.PinAll();
  return std::string(kAsItWas).append(text);
}

}  // namespace cujit::launcher
