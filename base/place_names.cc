#include "base/place_names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <string>

namespace cujit {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr char kSpace[] = " \t\r\n\\";
// Debug is CUB's, and the last is libcu++'s.
constexpr std::string_view kPrinters[] = {
    "__assert_fail", "__assertfail", "__glibcxx_assert_fail", "printf",
    "fprintf",       "Debug",        "__libcpp_debug_info"};

bool IsOfAnIdentifier(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

bool IsOfAFileName(char c) {
  return IsOfAnIdentifier(c) || std::string_view(".+-@").find(c) != kNowhere;
}

// The name before the innermost parenthesis that is open just after that offset.
std::string_view CalleeAt(std::string_view code, size_t offset) {
  bool in_string = false;
  for (int depth = 0; offset > 0; --offset) {
    const char c = code[offset];
    if (c == '"' && code[offset - 1] != '\\') in_string = !in_string;
    if (in_string) continue;
    if (c == ';' || c == '{' || c == '}') break;
    depth += (c == ')') - (c == '(');
    if (depth >= 0) continue;
    const size_t end = code.find_last_not_of(kSpace, offset - 1) + 1;
    size_t start = end;
    while (start > 0 && IsOfAnIdentifier(code[start - 1])) --start;
    return code.substr(start, end - start);
  }
  return "";
}

// Whether the statement that has reached that offset may keep its value, which printing does not.
bool MayKeepItsValue(std::string_view code, size_t offset) {
  const size_t start = code.rfind(';', offset) + 1;
  const std::string_view statement = code.substr(start, offset - start);
  return std::ranges::any_of(std::array{"constexpr", "return", " = "},
                             [&](const char* word) { return statement.find(word) != kNowhere; });
}

}  // namespace

bool IsPlainPath(std::string_view path) {
  return !path.empty() && !path.starts_with("./") && !path.starts_with('-') &&
         path.find("//") == kNowhere &&
         std::ranges::all_of(path, [](char c) { return c == '/' || IsOfAFileName(c); });
}

bool Contains(std::string_view text, std::string_view part) {
  return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
}

size_t FindPath(std::string_view text, std::string_view path, size_t from) {
  while (const void* found = from >= text.size() ? nullptr
                                                 : memmem(text.data() + from, text.size() - from,
                                                          path.data(), path.size())) {
    from = static_cast<const char*>(found) - text.data() + path.size();
    if (from == text.size() || !IsOfAFileName(text[from])) return from - path.size();
  }
  return kNowhere;
}

bool NamesPath(std::string_view text, std::string_view path) {
  return FindPath(text, path) != kNowhere;
}

bool NamesPathAsPtx(std::string_view text, std::string_view path) {
  std::string numbers;
  for (const char c : path) numbers.append(numbers.empty() ? "" : ", ").append(std::to_string(c));
  return NamesPath(text, numbers);
}

bool IsOnlyPrinted(std::string_view code, size_t start, size_t end) {
  const size_t before = start == 0 ? kNowhere : code.find_last_not_of(kSpace, start - 1);
  const size_t after = code.find_first_not_of(kSpace, end);
  if (before == kNowhere || before == 0 || after == kNowhere) return false;
  if (code.substr(before - 1).starts_with("<<"))
    return (code[after] == ';' || code.substr(after).starts_with("<<")) &&
           !MayKeepItsValue(code, before);
  return (code[before] == ',' || code[before] == '(') &&
         (code[after] == ',' || code[after] == ')') &&
         std::ranges::count(kPrinters, CalleeAt(code, before)) > 0;
}

}  // namespace cujit
