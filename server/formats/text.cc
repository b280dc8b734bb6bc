#include "server/formats/text.h"

#include <iconv.h>

#include <utf8_validity.h>
#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace cujit::formats {
namespace {

using namespace std::string_view_literals;

struct WideEncoding {
  std::string_view mark;
  const char* name;
};

// UTF-32LE first: its mark begins with UTF-16LE's.
constexpr WideEncoding kWideEncodings[] = {{"\xff\xfe\0\0"sv, "UTF-32LE"},
                                           {"\0\0\xfe\xff"sv, "UTF-32BE"},
                                           {"\xff\xfe"sv, "UTF-16LE"},
                                           {"\xfe\xff"sv, "UTF-16BE"}};

absl::StatusOr<std::string> ToUtf8(std::string_view text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return Rejection(
        absl::StrCat("it is ", encoding, ", which this system cannot read. Save it as UTF-8."));
  }
  std::string result(text.size() * 2, '\0');
  char* in = const_cast<char*>(text.data());
  size_t in_left = text.size();
  char* out = result.data();
  size_t out_left = result.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  // One NUL byte may have been appended as a terminator.
  if (in_left > 1 || (in_left == 1 && text.back() != '\0')) {
    return Rejection(absl::StrCat("it starts as ", encoding, " but is not valid at byte ",
                                  text.size() - in_left, ". Save it as UTF-8."));
  }
  result.resize(result.size() - out_left);
  return result;
}

// In Shift-JIS, GBK and Big5 the second byte of a character can be a backslash's.
bool EndsInHalfACharacter(std::string_view comment) {
  if (utf8_range::IsStructurallyValid(comment)) return false;
  return std::ranges::any_of(std::array{true, false}, [&](bool shift_jis) {
    size_t at = 0;
    while (at < comment.size()) {
      const auto byte = static_cast<unsigned char>(comment[at]);
      const bool single = byte < 0x81 || (shift_jis && byte >= 0xa0 && byte < 0xe0);
      at += single ? 1 : 2;
    }
    return at > comment.size();
  });
}

// Where such a byte ends a // comment. The compilers would join the next line to it.
std::vector<size_t> FalseSplices(std::string_view text) {
  std::vector<size_t> places;
  for (size_t at = 0; (at = text.find('\\', at + 1)) != std::string_view::npos;) {
    const std::string_view rest = text.substr(at + 1);
    if (absl::ascii_isascii(text[at - 1]) || !(rest.starts_with('\n') || rest.starts_with("\r\n")))
      continue;
    const std::string_view before = text.substr(0, at);
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    if (const size_t comment = line.find("//");
        comment != std::string_view::npos && EndsInHalfACharacter(line.substr(comment)))
      places.push_back(at);
  }
  return places;
}

bool IsIdentifierPart(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Bit j of pieces[i]: some identifier is the macro's characters from i up to j.
using Pieces = std::array<uint32_t, 32>;

void AddPieces(std::string_view text, std::string_view macro, Pieces& pieces) {
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t start = at;
    while (at < text.size() && IsIdentifierPart(text[at])) ++at;
    const std::string_view word = text.substr(start, at - start);
    if (word.empty() || word.size() > macro.size() || absl::ascii_islower(word.back())) continue;
    for (size_t i = macro.find(word); i != std::string_view::npos; i = macro.find(word, i + 1))
      pieces[i] |= 1U << (i + word.size());
  }
}

bool Spell(const Pieces& pieces, std::string_view macro) {
  // With no limit, the names of template parameters would spell anything.
  constexpr int kMostPieces = 3;
  uint32_t reached = 1;
  for (int count = 0; count < kMostPieces; ++count) {
    const uint32_t from = reached;
    for (size_t i = 0; i < macro.size(); ++i) reached |= (from >> i & 1) != 0 ? pieces[i] : 0;
  }
  return reached >> macro.size() != 0;
}

bool SpellAny(const std::vector<std::string_view>& texts,
              const std::vector<std::string_view>& macros) {
  std::vector<Pieces> pieces(macros.size());
  for (std::string_view text : texts) {
    std::string spliced;
    if (absl::StrContains(text, "\\\n") || absl::StrContains(text, "\\\r\n"))
      text = spliced = absl::StrReplaceAll(text, {{"\\\n", ""}, {"\\\r\n", ""}});
    for (size_t i = 0; i < macros.size(); ++i) AddPieces(text, macros[i], pieces[i]);
  }
  for (size_t i = 0; i < macros.size(); ++i) {
    if (Spell(pieces[i], macros[i])) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<std::optional<std::string>> CleanText(std::string_view text) {
  std::optional<std::string> decoded;
  std::string_view clean = text;
  for (const WideEncoding& encoding : kWideEncodings) {
    if (!absl::ConsumePrefix(&clean, encoding.mark)) continue;
    CUJIT_ASSIGN_OR_RETURN(decoded, ToUtf8(clean, encoding.name));
    clean = *decoded;
    break;
  }
  absl::ConsumePrefix(&clean, "\xef\xbb\xbf");
  while (clean.ends_with('\0')) clean.remove_suffix(1);
  if (const size_t nul = clean.find('\0'); nul != std::string_view::npos) {
    return Rejection(absl::StrCat("it has a NUL byte on line ",
                                  1 + std::ranges::count(clean.substr(0, nul), '\n'),
                                  ", so it is neither text nor a known form of GPU code. If it is "
                                  "UTF-16, save it as UTF-8."));
  }
  // To the compilers such a file is one line, and perhaps one comment.
  if (const size_t newline = clean.find('\n');
      (newline == std::string_view::npos || newline + 1 == clean.size()) &&
      clean.find('\r') < clean.size() - std::min<size_t>(clean.size(), 2)) {
    clean = decoded.emplace(absl::StrReplaceAll(clean, {{"\r", "\n"}}));
  }
  const std::vector<size_t> false_splices = FalseSplices(clean);
  if (!decoded && clean.size() == text.size() && false_splices.empty()) return std::nullopt;
  std::string result(clean);
  for (const size_t at : false_splices) result[at] = '?';
  return result;
}

bool MentionsTime(const std::vector<std::string_view>& texts) {
  return SpellAny(texts, {"__TIME__", "__DATE__", "__TIMESTAMP__"});
}

bool MentionsBaseFile(const std::vector<std::string_view>& texts) {
  return SpellAny(texts, {"__BASE_FILE__"});
}

}  // namespace cujit::formats
