#include "client/launcher/invocation.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cctype>

#include "client/common/system.h"

namespace cujit::launcher {
namespace {

constexpr size_t kLargestOptionsFile = 1 << 20;
// An option file may name itself.
constexpr size_t kMostWords = 1 << 16;

std::string WithoutSuffix(std::string_view path) {
  return std::string(path.substr(0, path.size() - SuffixOf(path).size()));
}

void AddFolderOf(Invocation& invocation, std::string_view path) {
  const std::string_view folder = common::FolderOf(path);
  invocation.folders.emplace_back(folder.empty() ? "." : folder);
}

}  // namespace

std::string_view SuffixOf(std::string_view path) {
  const std::string_view name = LastName(path);
  return name.substr(std::min(name.rfind('.'), name.size()));
}

bool IsAmong(std::string_view name, std::string_view names) {
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = names.find(' ', start);
    if (names.substr(start, end - start) == name) return true;
  }
  return false;
}

void AddOption(Invocation& invocation, Role role, std::string_view option, std::string_view value,
               bool two_words) {
  if (two_words) invocation.arguments.push_back({std::string(option)});
  Argument& argument = invocation.arguments.emplace_back(std::string(two_words ? "" : option));
  (role == Role::kFlag || role == Role::kValue ? argument.option : argument.path).append(value);
  if (role == Role::kFolder) invocation.folders.emplace_back(value);
  if (role == Role::kFile || role == Role::kOptionsFile) AddFolderOf(invocation, value);
  if (role == Role::kOptionsFile) invocation.option_files.emplace_back(value);
  if (role == Role::kOutput) invocation.output = value;
  if (role == Role::kDependencyFile) invocation.dependency_file = value;
  invocation.names_its_target |= role == Role::kTarget;
}

void AddInput(Invocation& invocation, const std::string& path, bool is_source) {
  AddOption(invocation, Role::kFile, "", path, /*two_words=*/false);
  (is_source ? invocation.sources : invocation.linked).push_back(path);
}

void NameOutputs(Invocation& invocation, std::string_view suffix, bool writes_dependencies) {
  if (invocation.output.empty())
    invocation.output = WithoutSuffix(LastName(invocation.sources.front())).append(suffix);
  if (!writes_dependencies) {
    invocation.dependency_file.clear();
  } else if (invocation.dependency_file.empty()) {
    invocation.dependency_file = WithoutSuffix(invocation.output) + ".d";
  }
}

Words SplitWords(std::string_view text) {
  Words words;
  bool in_word = false;
  char quote = '\0';
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == '\0' && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (quote == '\0' ? c == '"' || c == '\'' : c == quote) {
      quote = quote == '\0' ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return words;
}

std::optional<std::string> ReadOptionsFile(const std::string& path) {
  // To open a pipe would take from the compiler what is in it.
  struct stat info;
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return std::nullopt;
  std::optional<std::string> text = common::ReadToEnd(
      UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get(), kLargestOptionsFile);
  if (text && text->find('\0') != std::string::npos) text.reset();
  return text;
}

bool InsertOptionsFile(const std::string& path, Words& words, size_t index) {
  const std::optional<std::string> text = ReadOptionsFile(path);
  if (!text) return false;
  const Words more = SplitWords(*text);
  words.insert(words.begin() + static_cast<ptrdiff_t>(index), more.begin(), more.end());
  return words.size() <= kMostWords;
}

}  // namespace cujit::launcher
