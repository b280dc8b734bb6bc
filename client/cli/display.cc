#include "client/cli/display.h"

#include <utf8_validity.h>

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"

namespace cujit::cli {
namespace {

// For one character in UTF-8: the controls, and those that end a line or turn it round.
bool ActsOnATerminal(std::string_view one) {
  const auto within = [one](std::string_view first, std::string_view last) {
    return one >= first && one <= last;
  };
  return absl::ascii_iscntrl(one[0]) || within("\xc2\x80", "\xc2\x9f") ||
         within("\xe2\x80\xa8", "\xe2\x80\xae") || within("\xe2\x81\xa6", "\xe2\x81\xa9");
}

}  // namespace

std::string Size(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  double value = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGT";
  for (; value >= 1024 && unit[1] != '\0'; ++unit) value /= 1024;
  return absl::StrFormat("%.1f %ciB", value, *unit);
}

std::string Time(double seconds) {
  if (seconds >= 1) return absl::StrFormat("%.1f s", seconds);
  return absl::StrFormat("%.*f ms", seconds < 0.01 ? 1 : 0, seconds * 1000);
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    // The first byte of a character has as many leading ones as that has bytes.
    std::string_view one = text.substr(0, std::max(1, std::countl_one<unsigned char>(text[0])));
    const bool is_valid = utf8_range::IsStructurallyValid(one);
    if (!is_valid) one = one.substr(0, 1);
    if (is_valid && !ActsOnATerminal(one)) {
      out += one;
    } else {
      for (const unsigned char byte : one) absl::StrAppendFormat(&out, "\\x%02x", byte);
    }
    text.remove_prefix(one.size());
  }
  return out;
}

}  // namespace cujit::cli
