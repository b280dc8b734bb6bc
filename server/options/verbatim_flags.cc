#include "server/options/verbatim_flags.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "server/options/raw_flags.h"

namespace cujit::options {
namespace {

using v1::Options;

// Whether the flag changes nothing but speed, in a release that takes it.
bool OnlySteersACache(const RawFlag& flag, formats::Version release) {
  const bool has_pch = release >= formats::kFirstReleaseWithPch;
  switch (flag.field->number()) {
    case Options::kNoCacheFieldNumber:
      return flag.text.ends_with("no-cache") && release >= formats::kFirstReleaseWithCache;
    case Options::kPchFieldNumber:
      return flag.text.ends_with("pch") && has_pch;
    case Options::kPchDirFieldNumber:
      return has_pch;
    case Options::kPchVerboseFieldNumber:
    case Options::kPchMessagesFieldNumber:
    case Options::kInstantiateTemplatesInPchFieldNumber:
      return (flag.value == "true" || flag.value == "false") && has_pch;
    default:
      return false;
  }
}

absl::Status Refuse(std::string_view flag, std::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat("'", flag, "' is refused: ", why));
}

}  // namespace

absl::StatusOr<VerbatimFlags> ReadVerbatimFlags(
    const google::protobuf::RepeatedPtrField<std::string>& flags, formats::Version release) {
  VerbatimFlags result;
  for (auto next = flags.begin(); next != flags.end(); ++next) {
    const auto first = next;
    if (absl::StrContains(*next, '\0'))
      return absl::InvalidArgumentError("a flag holds a NUL byte");
    RawFlag flag;
    if (next->starts_with('-') && next->find_first_not_of('-') != std::string::npos)
      flag = ReadRawFlag(*next);
    if (flag.name == "optix-ir") return Refuse(*next, "a reply cannot hold OptiX IR");
    if (next + 1 != flags.end() && flag.TakesAsValue(next[1])) flag.value = *++next;
    result.records_places |= flag.RecordsPlaces();
    if (flag.field != nullptr) {
      const v1::OptionSpec& spec = SpecOf(flag.field);
      const int number = flag.field->number();
      if (OnlySteersACache(flag, release)) continue;
      if (!spec.refused().empty()) return Refuse(*first, spec.refused());
      if (number == Options::kTimeFieldNumber)
        return Refuse(*first, "it makes the compiler write a file");
      if (number == Options::kPtxasOptionsFieldNumber) {
        CUJIT_RETURN_IF_ERROR(CheckAssemblerOptions(flag.value));
        result.records_places |= AssemblerRecordsPlaces(flag.value);
      }
      result.records_places |= number == Options::kLinkTimeOptimizationFieldNumber;
    }
    result.flags.Add(first, next + 1);
  }
  return result;
}

}  // namespace cujit::options
