#include "server/toolkit/inventory.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace cujit::toolkit {
namespace {

using formats::Target;
using formats::Version;

// The libraries list plain targets only.
bool HasFeatures(Version release, const Target& target) {
  if (target.features == Target::kSpecific) return target.sm >= 90;
  return target.features == Target::kPortable || (target.sm >= 100 && release >= Version{12, 9});
}

bool Lists(const worker::Library& library, int sm) {
  return std::ranges::find(library.sms(), sm) != library.sms().end();
}

bool ReleaseHas(Version release, int sm) {
  struct Lifetime {
    std::vector<int> sms;
    Version first;
    int last_major;
  };
  static const Lifetime kLifetimes[] = {{{50, 52, 53, 60, 61, 62, 70, 72}, {11, 0}, 12},
                                        {{75, 80, 86, 87}, {11, 4}, 99},
                                        {{89, 90}, {11, 8}, 99},
                                        {{100, 120}, {12, 8}, 99},
                                        {{101}, {12, 8}, 12},
                                        {{103, 121}, {12, 9}, 99},
                                        {{88, 110}, {13, 0}, 99}};
  return std::ranges::any_of(kLifetimes, [&](const Lifetime& row) {
    return std::ranges::count(row.sms, sm) > 0 && release >= row.first &&
           release.major <= row.last_major;
  });
}

}  // namespace

bool Toolkit::Supports(const worker::Library& library, const std::optional<Target>& target) const {
  if (!Has(library) || !target) return Has(library);
  const Version release = Version::FromNumber(library.version());
  if (!HasFeatures(release, *target)) return false;
  if (!library.sms().empty()) return Lists(library, target->sm);
  // libNVVM lists nothing.
  for (const worker::Library* sibling : {&nvrtc, &nvjitlink}) {
    if (sibling->version() == library.version()) return Lists(*sibling, target->sm);
  }
  return ReleaseHas(release, target->sm);
}

std::vector<std::string> Toolkit::Archs() const {
  const worker::Library& library = Has(nvrtc) ? nvrtc : nvjitlink;
  std::vector<std::string> archs;
  for (const int sm : library.sms()) {
    for (const Target::Features features :
         {Target::kPortable, Target::kSpecific, Target::kFamily}) {
      if (const Target target{sm, features}; Supports(library, target))
        archs.push_back(target.Real());
    }
  }
  return archs;
}

std::vector<Mount> Toolkit::HeaderMounts() const {
  std::vector<Mount> mounts;
  int roots = 0;
  for (const std::string& folder : files.include_folders) {
    if (!mounts.empty() && folder == mounts.back().real_path + "/cccl") {
      mounts.push_back({mounts.back().virtual_path + "/cccl", folder});
    } else {
      ++roots;
      mounts.push_back(
          {absl::StrCat(kReservedFolder, "toolkit/include", roots == 1 ? "" : absl::StrCat(roots)),
           folder});
    }
  }
  return mounts;
}

std::string Toolkit::Name() const {
  return absl::StrCat("CUDA ", version.Text(), " in ", files.root);
}

std::string Inventory::Missing(std::string_view what, std::string_view packages) const {
  std::string text =
      absl::StrCat("there is no ", what, ". Install ", packages,
                   ", or name its folder with CUDA_HOME or cujitd --toolkit. Places tried: ",
                   places_tried.empty() ? "none" : absl::StrJoin(places_tried, ", "), ".");
  for (const std::string& problem : problems) absl::StrAppend(&text, " ", problem, ".");
  return text;
}

bool Inventory::DriverSupports(const Target& target) const {
  const auto same_or_older_lists_it = [&](const std::shared_ptr<const Toolkit>& toolkit) {
    return toolkit->version.major == driver.version().major &&
           toolkit->version <= driver.version() &&
           (Lists(toolkit->nvrtc, target.sm) || Lists(toolkit->nvjitlink, target.sm));
  };
  return HasFeatures(driver.version(), target) &&
         (ReleaseHas(driver.version(), target.sm) ||
          std::ranges::any_of(toolkits, same_or_older_lists_it));
}

absl::StatusOr<Target> TargetOfGpus(const worker::Library& driver) {
  const std::set<int> sms(driver.sms().begin(), driver.sms().end());
  if (sms.size() == 1) return Target{*sms.begin()};
  if (sms.empty()) {
    return absl::InvalidArgumentError(
        "no arch is given and this node has no GPU to take it from. Pass one, such as --arch "
        "sm_90.");
  }
  return absl::InvalidArgumentError(
      absl::StrCat("no arch is given and this node's GPUs differ. Pass --arch sm_",
                   absl::StrJoin(sms, " or --arch sm_"), "."));
}

formats::LtoVersion NewestLto(const worker::Library& linker) {
  return {static_cast<uint16_t>(linker.lto_container()), static_cast<uint16_t>(linker.lto_ir()),
          static_cast<uint16_t>(linker.lto_debug())};
}

}  // namespace cujit::toolkit
