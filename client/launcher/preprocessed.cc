#include "client/launcher/preprocessed.h"

#include <algorithm>
#include <cctype>
#include <cstring>

namespace cujit::launcher {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool Has(std::string_view text, std::string_view part) {
  return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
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
    const std::string_view its_code = std::string_view(code).substr(file_start);
    if (Has(its_code, "source_location::current") || Has(its_code, "__builtin_FILE"))
      files_that_ask_for_their_names.emplace(file);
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

}  // namespace cujit::launcher
