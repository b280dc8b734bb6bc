#include "server/options/raw_flags.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace cujit::options {
namespace {

std::string_view NameOf(std::string_view flag) {
  flag.remove_prefix(std::min(flag.find_first_not_of('-'), flag.size()));
  return flag.substr(0, flag.find_first_of("={ \t"));
}

const OptionField* FieldSpelled(std::string_view name) {
  static const auto* const kByName = [] {
    auto* by_name = new absl::flat_hash_map<std::string_view, const OptionField*>;
    for (const OptionField* field : AllOptions()) {
      const v1::OptionSpec& spec = SpecOf(field);
      for (const std::string* flag : {&spec.nvrtc(), &spec.nvjitlink(), &spec.nvvm()}) {
        if (!flag->empty()) by_name->emplace(NameOf(*flag), field);
      }
      for (const std::string& alias : spec.aliases()) by_name->emplace(NameOf(alias), field);
    }
    return by_name;
  }();
  const auto found = kByName->find(name);
  return found == kByName->end() ? nullptr : found->second;
}

// Whether NVRTC wants a value after this name of an option that is a bool: --ftz does, -G does not.
bool SwitchHasValue(const OptionField* field, std::string_view name) {
  switch (field->number()) {
    case v1::Options::kRelocatableDeviceCodeFieldNumber:
      return name == "rdc" || name == "relocatable-device-code";
    case v1::Options::kPchVerboseFieldNumber:
    case v1::Options::kPchMessagesFieldNumber:
    case v1::Options::kInstantiateTemplatesInPchFieldNumber:
      return true;
    default:
      return absl::StrContains(SpecOf(field).nvrtc(), '=');
  }
}

}  // namespace

bool RawFlag::RecordsPlaces() const {
  if (field != nullptr) return SpecOf(field).records_places();
  return plain == nullptr || plain->records_places;
}

bool RawFlag::TakesAsValue(std::string_view next) const {
  if (!value.empty() || !text.ends_with(name)) return false;
  if (field != nullptr && !IsBool(field)) return true;
  // Another backend may have the same flag with no value, so what looks like a flag stays one.
  if (next.empty() || absl::StripAsciiWhitespace(next).starts_with('-')) return false;
  return field != nullptr ? SwitchHasValue(field, name) : plain != nullptr && plain->takes_value;
}

RawFlag ReadRawFlag(std::string_view text) {
  RawFlag flag{.text = std::string(text), .name = std::string(NameOf(text))};
  flag.field = FieldSpelled(flag.name);
  flag.plain = FindPlainFlag(flag.name);
  // -DNAME, -Ifolder, -O3.
  if (flag.field == nullptr && flag.plain == nullptr &&
      std::string_view("DIOU").find(text[1]) != std::string_view::npos) {
    flag.name = text.substr(1, 1);
    flag.field = FieldSpelled(flag.name);
  }
  std::string_view value = text.substr(text.find(flag.name) + flag.name.size());
  value.remove_prefix(std::min(value.find_first_not_of("= \t"), value.size()));
  flag.value = value;
  return flag;
}

absl::StatusOr<std::vector<RawFlag>> ReadRawFlags(
    const google::protobuf::RepeatedPtrField<std::string>& flags, std::string_view list) {
  std::vector<RawFlag> result;
  for (auto next = flags.begin(); next != flags.end(); ++next) {
    const std::string_view text = absl::StripAsciiWhitespace(*next);
    if (NameOf(text).empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(list, " holds '", text,
                       "', which is not a flag. Was one string split into its characters?"));
    }
    if (!text.starts_with('-')) {
      return absl::InvalidArgumentError(absl::StrCat(
          list, " holds '", text, "', which is not a flag. Did you mean '-", text, "'?"));
    }
    RawFlag flag = ReadRawFlag(text);
    const bool needs_value = flag.field != nullptr && !IsBool(flag.field) && flag.value.empty();
    if (needs_value || (next + 1 != flags.end() && flag.TakesAsValue(next[1]))) {
      if (++next == flags.end())
        return absl::InvalidArgumentError(absl::StrCat(list, ": ", text, " needs a value"));
      flag.value = *next;
      absl::StrAppend(&flag.text, flag.name.size() == 1 || text.ends_with('=') ? "" : "=",
                      flag.value);
    }
    result.push_back(std::move(flag));
  }
  return result;
}

bool AssemblerRecordsPlaces(std::string_view text) {
  const std::vector<std::string_view> words = absl::StrSplit(text, absl::ByAnyChar(" ,"));
  return std::ranges::any_of(words, [](std::string_view word) {
    return word == "-g" || absl::StrContains(word, "line") || absl::StrContains(word, "debug");
  });
}

absl::Status CheckAssemblerOptions(std::string_view text) {
  constexpr std::string_view kRefused[] = {"options-file",
                                           "optf",
                                           "output-file",
                                           "o",
                                           "fdevice-time-trace",
                                           "timetrace",
                                           "input-as-string",
                                           "ias",
                                           "apply-controls",
                                           "help",
                                           "h",
                                           "version",
                                           "V",
                                           "list-version",
                                           "version-ls",
                                           "list-arch",
                                           "arch-ls",
                                           "gpu-name",
                                           "arch"};
  for (const std::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" \t,\"'"), absl::SkipEmpty())) {
    if (word.starts_with('-') && std::ranges::find(kRefused, NameOf(word)) != std::end(kRefused)) {
      return absl::InvalidArgumentError(
          absl::StrCat("ptxas_options: '", word,
                       "' is refused: the assembler may not use files, change the target or do "
                       "anything but assemble"));
    }
  }
  return absl::OkStatus();
}

}  // namespace cujit::options
