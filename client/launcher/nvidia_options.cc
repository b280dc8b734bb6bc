#include "client/launcher/nvidia_options.h"

#include <algorithm>

namespace cujit::launcher {

std::optional<std::string> ReadNvidiaOptions(Words words, std::span<const Options> table,
                                             Invocation& invocation, const OptionVisitor& visit) {
  const auto find = [&](std::string_view name) {
    return std::ranges::find_if(table,
                                [&](const Options& row) { return IsAmong(name, row.names); });
  };
  for (size_t i = 0; i < words.size(); ++i) {
    std::string word = words[i];
    if (!word.starts_with('-')) {
      if (!visit("", word)) return word;
      continue;
    }
    const size_t dashes = word.starts_with("--") ? 2 : 1;
    std::string name = word.substr(dashes, word.find('=') - dashes);
    auto row = find(name);
    if (row == table.end() && dashes == 1) {
      name = word.substr(1, 1);
      row = find(name);
    }
    size_t value_start = dashes + name.size();
    if (row == table.end() || (row->role == Role::kFlag && value_start < word.size())) {
      invocation.arguments.push_back({word});
      if (!visit("?", word)) return word;
      continue;
    }
    const bool two_words = row->role != Role::kFlag && value_start == word.size();
    if (two_words && ++i == words.size()) return word;
    value_start += word[value_start] == '=';
    const std::string value = two_words ? words[i] : word.substr(value_start);
    AddOption(invocation, row->role, word.substr(0, value_start), value, two_words);
    if (row->role == Role::kOptionsFile && !InsertOptionsFile(value, words, i + 1)) return word;
    if (!visit(name, value)) return two_words ? word.append(" ").append(value) : word;
  }
  return std::nullopt;
}

}  // namespace cujit::launcher
