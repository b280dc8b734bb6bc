#include "client/launcher/preprocessed.h"

#include <algorithm>
#include <cctype>

#include "base/place_names.h"

namespace cujit::launcher {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool HasAny(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return Contains(text, part); });
}

// Whether the code from that offset on does more with a file's name than print it, which is all
// that glibc's assert does. A line marker may have come in the middle of that call.
bool AsksForAName(std::string_view code, size_t from) {
  constexpr std::string_view kBuiltin = "__builtin_FILE";
  for (size_t at = from; (at = FindPath(code, kBuiltin, at)) != kNowhere; at += kBuiltin.size()) {
    const size_t close = code.find_first_not_of(" (", at + kBuiltin.size());
    if (close == kNowhere || code[close] != ')' || !IsOnlyPrinted(code, at, close + 1)) return true;
  }
  return HasAny(code.substr(from), {"source_location::current", "__builtin_source_location"});
}

bool IsLineMarker(std::string_view line) {
  return line.starts_with("#line ") ||
         (line.starts_with("# ") && line.size() > 2 && std::isdigit(line[2]) != 0);
}

}  // namespace

Preprocessed::Preprocessed(std::string_view text) {
  code.reserve(text.size());
  std::string_view file;
  size_t file_start = 0;
  const auto end_file = [&] {
    if (AsksForAName(code, file_start)) {
      files_that_ask_for_their_names.emplace(file);
      may_ask_for_any_name |= !HasAny(file, {"/include/c++/", "/cuda/std/", "/cuda/__", "/c10/"});
    }
    file_start = code.size();
  };
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (!IsLineMarker(line)) {
      code.append(line);
    } else if (const size_t quote = line.find('"'); quote != kNowhere) {
      end_file();
      file = line.substr(quote + 1, line.rfind('"') - quote - 1);
    }
  }
  end_file();
}

bool Preprocessed::UsesFunctionNames() const {
  constexpr std::string_view kName = "__PRETTY_FUNCTION__";
  constexpr std::string_view kAssertsPrefix = "__extension__ ";
  for (size_t at = 0; (at = code.find(kName, at)) != kNowhere; at += kName.size()) {
    const bool has_prefix = std::string_view(code).substr(0, at).ends_with(kAssertsPrefix);
    if (!IsOnlyPrinted(code, at - (has_prefix ? kAssertsPrefix.size() : 0), at + kName.size()))
      return true;
  }
  return false;
}

}  // namespace cujit::launcher
