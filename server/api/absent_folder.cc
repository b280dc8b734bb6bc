#include "server/api/absent_folder.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace cujit::api {

using tools::nvrtc::LastName;

std::string NameInAbsentFolder(std::string_view name) {
  return absl::StrContains(name, '/') ? absl::StrCat(kAbsentFolder, "/", LastName(name))
                                      : std::string(name);
}

bool MayIncludeItselfUnseen(const v1::Action& renamed, std::string_view real_name) {
  const auto includes = [](std::string_view text) { return absl::StrContains(text, "include"); };
  return HasHeaderOfItsName(renamed) ||
         (!real_name.starts_with('/') && !tools::nvrtc::HasIncludeFolder(renamed) &&
          std::ranges::any_of(tools::nvrtc::TextsOf(renamed), includes));
}

bool SoughtItsOwnName(const v1::Action& renamed, const cache::Manifest& manifest, bool must_exist) {
  const std::string_view name = LastName(renamed.inputs(0).name());
  const auto may_be_it = [&](const cache::PathRecord& row) {
    return row.path().ends_with(name) && LastName(row.path()) == name &&
           (!must_exist || row.type() == cache::PATH_TYPE_REGULAR);
  };
  return std::ranges::any_of(manifest.client_rows(), may_be_it) ||
         std::ranges::any_of(manifest.node_rows(), may_be_it);
}

}  // namespace cujit::api
