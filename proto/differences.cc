#include "proto/differences.h"

#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace cujit {
namespace {

// Of the flags in `ours`, each with its values, those that `theirs` lacks.
std::string OnlyIn(std::string_view ours, std::string_view theirs) {
  const auto flags = [](std::string_view text) {
    std::vector<std::string> list;
    for (const std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
      if (list.empty() || word.starts_with('-')) list.emplace_back();
      absl::StrAppend(&list.back(), list.back().empty() ? "" : " ", word);
    }
    return list;
  };
  const std::vector<std::string> listed = flags(theirs);
  const std::set<std::string> others(listed.begin(), listed.end());
  std::vector<std::string> own = flags(ours);
  std::erase_if(own, [&](const std::string& flag) { return others.contains(flag); });
  return absl::StrJoin(own, " ");
}

}  // namespace

std::string InWords(const v1::Difference& difference) {
  const std::string& name = difference.name();
  switch (difference.reason()) {
    case v1::MISS_REASON_FIRST_SEEN:
      return "the cache has nothing with this content or this name";
    case v1::MISS_REASON_NOT_KEPT:
      return "it was compiled before, but " + name;
    case v1::MISS_REASON_EARLIER_STEP:
      return "it needs the output of a step that misses";
    default:
      break;
  }
  const std::string kind = absl::AsciiStrToLower(
      v1::MissReason_IsValid(difference.reason())
          ? absl::StripPrefix(v1::MissReason_Name(difference.reason()), "MISS_REASON_")
          : "other");
  if (name.empty())
    return absl::StrCat(kind, ": another user's entry has one that this request lacks");

  std::string now = difference.requested();
  std::string cached = difference.cached();
  // A flag names itself, and of many such as -D only those that differ are of interest.
  const bool is_flag = difference.reason() == v1::MISS_REASON_OPTION && name.starts_with('-');
  if (const std::pair own = {OnlyIn(now, cached), OnlyIn(cached, now)};
      is_flag && !(own.first + own.second).empty())
    std::tie(now, cached) = own;
  return absl::StrCat(kind, ": ", is_flag ? "" : name + ": ", now.empty() ? "none" : now, " now, ",
                      difference.other_user() ? "something else in another user's entry"
                      : cached.empty()        ? "none in the cache"
                                              : cached + " in the cache");
}

}  // namespace cujit
