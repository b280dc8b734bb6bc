#include "server/tools/nvrtc/spoilt_entries.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/bytes.h"
#include "server/formats/include_prefix.h"
#include "server/formats/module.h"
#include "server/tools/cuda/action.h"
#include "server/tools/nvrtc/source.h"

namespace cujit::tools::nvrtc {
namespace {

// Whether an #include in the text names its file by anything but a literal.
bool HasComputedInclude(std::string_view text) {
  constexpr std::string_view kWord = "include";
  for (size_t at = 0; (at = text.find(kWord, at)) != std::string_view::npos; at += kWord.size()) {
    const std::string_view before = absl::StripTrailingAsciiWhitespace(text.substr(0, at));
    const std::string_view after =
        absl::StripLeadingAsciiWhitespace(text.substr(at + kWord.size()));
    if ((before.ends_with('#') || before.ends_with("*/")) && !after.starts_with('"') &&
        !after.starts_with('<'))
      return true;
  }
  return false;
}

bool MayHaveIncludedItself(const v1::Action& action) {
  const cuda::Properties properties = cuda::PropertiesOf(action);
  if (properties.release < formats::kFirstReleaseWithPch || properties.records_places ||
      properties.output == v1::KIND_LTOIR)
    return false;
  const std::string_view source = BytesOf(action.inputs(0).data());
  const std::vector<size_t> prefixes = formats::IncludePrefixes(source);
  if (prefixes.empty()) return false;
  const std::string_view prefix = source.substr(0, prefixes.back());
  if (HasComputedInclude(prefix)) return true;
  if (HasIncludeFolder(action)) return false;
  return std::ranges::any_of(action.inputs(), [&](const v1::ActionInput& input) {
    const std::string_view text = input.role() == cuda::kHeader ? BytesOf(input.data()) : prefix;
    return HasComputedInclude(text) || absl::StrContains(text, "__has_include");
  });
}

bool HasUniqueName(const v1::Output* output) {
  constexpr std::string_view kMarks[] = {"_GLOBAL__N__", "_INTERNAL_", "__nv_static_"};
  return output != nullptr && std::ranges::any_of(kMarks, [&](std::string_view mark) {
           return absl::StrContains(BytesOf(output->data()), mark);
         });
}

// Such names matter only in code that will be linked with other code.
bool MayShareUniqueNames(const v1::Action& action, const cache::Entry& former) {
  const v1::Output* code = former.FindOutput(cuda::kCode);
  if (code == nullptr) return true;  // No release has stored such an entry.
  const formats::Module module =
      formats::ReadModule(BytesOf(code->data())).value_or(formats::Module());
  if (module.kind == v1::KIND_CUBIN && !module.parts[0].images[0].linkable) return false;
  if (module.kind != v1::KIND_LTOIR) return HasUniqueName(code);
  // LTO-IR cannot be read, so it is judged by what went into it.
  const auto is_regular = [](const cache::PathRecord& row) {
    return row.type() == cache::PATH_TYPE_REGULAR;
  };
  return HasUniqueName(former.FindOutput(cuda::kLoweredNames)) ||
         std::ranges::any_of(TextsOf(action),
                             [](auto text) { return absl::StrContains(text, "namespace"); }) ||
         std::ranges::any_of(former.manifest->client_rows(), is_regular) ||
         std::ranges::any_of(former.manifest->node_rows(), is_regular);
}

}  // namespace

bool MayBeSpoilt(const v1::Action& action, const cache::Entry& former) {
  return MayHaveIncludedItself(action) || MayShareUniqueNames(action, former);
}

}  // namespace cujit::tools::nvrtc
