#include "server/formats/ptx.h"

#include <algorithm>
#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace cujit::formats {
namespace {

// Splits PTX into words, strings and single punctuation marks, passing over comments.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  // Empty at the end.
  std::string_view Next() {
    SkipBlanks();
    if (rest_.empty()) return {};
    size_t size = 1;
    if (rest_.front() == '"') {
      size = std::min(rest_.find_first_of("\"\n", 1), rest_.size() - 1) + 1;
    } else if (IsWordPart(rest_.front())) {
      // A dot starts a new directive, except inside a number.
      const bool number = absl::ascii_isdigit(rest_.front());
      while (size < rest_.size() && IsWordPart(rest_[size]) && (number || rest_[size] != '.'))
        ++size;
    }
    const std::string_view token = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return token;
  }

 private:
  static bool IsWordPart(char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
  }

  void SkipPast(std::string_view end, size_t from) {
    const size_t at = rest_.find(end, from);
    rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + end.size());
  }

  void SkipBlanks() {
    while (true) {
      rest_ = absl::StripLeadingAsciiWhitespace(rest_);
      if (rest_.starts_with("//")) {
        SkipPast("\n", 2);
      } else if (rest_.starts_with("/*")) {
        SkipPast("*/", 2);
      } else {
        return;
      }
    }
  }

  std::string_view rest_;
};

bool IsName(std::string_view token) {
  const char first = token.front();
  return absl::ascii_isalpha(first) || first == '_' || first == '$' || first == '%';
}

bool IsAscii(char c) { return static_cast<unsigned char>(c) < 0x80; }

}  // namespace

bool LooksLikePtx(std::string_view text) { return Tokens(text).Next() == ".version"; }

absl::StatusOr<Image> ReadPtx(std::string_view text) {
  Tokens tokens(text);
  tokens.Next();
  Image image{.kind = v1::KIND_PTX, .ptx = Version::Parse(tokens.Next()), .bytes = text};
  if (!image.ptx) return Rejection("its .version is not followed by a version");
  if (tokens.Next() != ".target") return Rejection("its .version is not followed by .target");
  const absl::StatusOr<Target> target = Target::Parse(tokens.Next());
  if (!target.ok()) return Rejection(absl::StrCat("in its .target, ", target.status().message()));
  image.target = *target;
  return image;
}

std::vector<Symbol> PtxSymbols(std::string_view text) {
  std::vector<Symbol> symbols;
  Symbol next;
  bool wants_name = false;
  int depth = 0;
  Tokens tokens(text);
  for (std::string_view token = tokens.Next(); !token.empty(); token = tokens.Next()) {
    if (token == "{" || token == "(") {
      ++depth;
    } else if (token == "}" || token == ")") {
      --depth;
    } else if (depth > 0) {
      continue;
    } else if (token == ".visible") {
      next.binding = Symbol::kGlobal;
    } else if (token == ".weak" || token == ".common") {
      next.binding = Symbol::kWeak;
    } else if (token == ".extern") {
      next.binding = Symbol::kUndefined;
    } else if (token == ".entry" || token == ".func" || token == ".global" || token == ".const") {
      next.type = token == ".entry"  ? Symbol::kKernel
                  : token == ".func" ? Symbol::kFunction
                                     : Symbol::kVariable;
      wants_name = true;
    } else if (wants_name && IsName(token)) {
      next.name = token;
      symbols.push_back(std::exchange(next, {}));
      wants_name = false;
    } else if (token == ";") {
      next = {};
      wants_name = false;
    }
  }

  // One symbol may be declared several times before it is defined.
  std::ranges::stable_partition(symbols,
                                [](const Symbol& s) { return s.binding != Symbol::kUndefined; });
  absl::flat_hash_set<std::string> seen;
  std::erase_if(symbols, [&](const Symbol& symbol) { return !seen.insert(symbol.name).second; });
  return symbols;
}

std::optional<std::string> AsciiPtx(std::string_view text) {
  if (std::ranges::all_of(text, IsAscii)) return std::nullopt;
  std::string result(text);
  std::ranges::replace_if(result, std::not_fn(IsAscii), '?');
  // Outside comments and strings they are mistakes, which the assembler should report as written.
  Tokens tokens(text);
  for (std::string_view token = tokens.Next(); !token.empty(); token = tokens.Next()) {
    if (!IsAscii(token.front())) result[token.data() - text.data()] = token.front();
  }
  return result;
}

}  // namespace cujit::formats
