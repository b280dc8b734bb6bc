#include "server/formats/include_prefix.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace cujit::formats {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Just after the newline that ends the line at `at`, with those spliced to it. kNone if none does.
size_t EndOfLine(std::string_view source, size_t at) {
  while ((at = source.find('\n', at)) != kNone) {
    const std::string_view before = source.substr(0, at++);
    if (!before.ends_with('\\') && !before.ends_with("\\\r")) return at;
  }
  return kNone;
}

// Whether a comment or a raw string may run on past the line's end.
bool RunsOn(std::string_view line) {
  const size_t open = line.rfind("/*");
  return (open != kNone && line.find("*/", open + 2) == kNone) || absl::StrContains(line, "R\"");
}

}  // namespace

std::vector<size_t> IncludePrefixes(std::string_view source) {
  std::vector<size_t> prefixes;
  int depth = 0;
  bool includes = false;
  for (size_t at = 0; at != kNone && (at = source.find_first_not_of(" \t\r\n", at)) != kNone;) {
    const std::string_view rest = source.substr(at);
    if (rest.starts_with("/*")) {
      const size_t close = rest.find("*/", 2);
      at = close == kNone ? kNone : at + close + 2;
      continue;
    }
    const size_t end = EndOfLine(source, at);
    const std::string_view line = source.substr(at, end - at);
    at = end;
    if (line.starts_with("//")) continue;
    if (!line.starts_with('#') || end == kNone || RunsOn(line)) break;
    std::string_view name = absl::StripLeadingAsciiWhitespace(line.substr(1));
    name = {name.begin(), std::ranges::find_if_not(name, absl::ascii_isalpha)};
    if (name == "include") {
      includes = true;
    } else if (name == "if" || name == "ifdef" || name == "ifndef") {
      ++depth;
    } else if (name == "endif" && depth > 0) {
      --depth;
    } else if (name != "define" && name != "undef" && name != "elif" && name != "else") {
      break;
    }
    if (depth == 0 && includes) {
      prefixes.push_back(end);
      includes = false;
    }
  }
  return prefixes;
}

}  // namespace cujit::formats
