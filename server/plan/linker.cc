#include "server/plan/linker.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace cujit::plan {

using formats::Version;

Version Linker::newest_ptx() const {
  return toolkit_ == nullptr ? formats::PtxOfRelease(release())
                             : Version::FromNumber(library_->ptx());
}

std::string Linker::Name() const {
  return absl::StrCat(toolkit_ == nullptr ? "the driver for CUDA " : "nvJitLink ",
                      release().Text());
}

absl::Status Linker::CheckTarget(const std::optional<formats::Target>& target) const {
  if (toolkit_ != nullptr) {
    return toolkit_->Supports(*library_, target) ? absl::OkStatus()
                                                 : TargetRejection(*toolkit_, *target);
  }
  if (!target || inventory_->DriverSupports(*target)) return absl::OkStatus();
  return Rejection(absl::StrCat(Name(), " does not support ", target->Real(),
                                ". Add a toolkit that does with --toolkit."));
}

// 13.0 refuses sm_100 for sm_103; 12.9 and 13.5 take it. Those between are not trusted to.
bool Linker::TakesEarlierCubin(const formats::Target& target) const {
  return target.sm / 10 != 10 || release() < Version{13, 0} || release() >= Version{13, 5};
}

absl::Status Linker::CheckVersion(std::string_view input, const formats::Image& image) const {
  const auto add_toolkit = [](const std::optional<Version>& release) {
    return absl::StrCat("add a ", release ? release->Text() : "newer", " toolkit with --toolkit.");
  };
  if (image.kind == v1::KIND_PTX) {
    if (!image.ptx || *image.ptx <= newest_ptx()) return absl::OkStatus();
    return Rejection(absl::StrCat(input, " is PTX ", image.ptx->Text(),
                                  "; the newest linker here is ", Name(), ", which reads up to ",
                                  newest_ptx().Text(), ". Send PTX no newer than that, or ",
                                  add_toolkit(formats::ReleaseOfPtx(*image.ptx))));
  }
  if (image.kind == v1::KIND_LTOIR && toolkit_ == nullptr) {
    return Rejection(
        absl::StrCat(input,
                     " is LTO-IR, which the driver cannot link. Send PTX, or link with nvJitLink "
                     "(pip's nvidia-nvjitlink, or conda's libnvjitlink)."));
  }
  // The bytes decide where there are any: the table of releases cannot know the future.
  if (image.lto ? toolkit::NewestLto(*library_).Accepts(*image.lto) : image.release <= release())
    return absl::OkStatus();
  const std::optional<Version> source =
      image.lto ? formats::ReleaseOfLto(*image.lto) : image.release;
  return Rejection(absl::StrCat(input, " comes from ",
                                source
                                    ? "CUDA " + source->Text()
                                    : absl::StrCat("a newer CUDA (LTO-IR ", image.lto->Text(), ")"),
                                "; the newest linker here is ", Name(), ". Send PTX of ISA ",
                                newest_ptx().Text(), " or older, or ", add_toolkit(source)));
}

std::vector<const toolkit::Toolkit*> PreferredToolkits(const toolkit::Inventory& inventory,
                                                       v1::Kind output) {
  std::vector<const toolkit::Toolkit*> toolkits;
  toolkits.reserve(inventory.toolkits.size());
  for (const auto& toolkit : inventory.toolkits) toolkits.push_back(toolkit.get());
  if (inventory.driver.present()) {
    // A driver loads any cubin of its own major version, but no PTX newer than itself.
    const Version driver = inventory.driver.version();
    std::ranges::stable_partition(toolkits, [&](const toolkit::Toolkit* toolkit) {
      return output == v1::KIND_PTX
                 ? formats::PtxOfRelease(toolkit->version) <= formats::PtxOfRelease(driver)
                 : toolkit->version.major <= driver.major;
    });
  }
  return toolkits;
}

absl::Status CheckDriver(const Node& node) {
  const toolkit::Driver& driver = node.inventory->driver;
  if (!driver.present()) return Rejection("there is no CUDA driver: " + driver.library.problem());
  const worker::Library measured = node.gpus();
  if (!measured.sms().empty()) return absl::OkStatus();
  return Rejection(absl::StrCat("the driver's linker needs a GPU, and there is none",
                                measured.gpu_problem().empty() ? "" : ": ",
                                measured.gpu_problem()));
}

absl::Status TargetRejection(const toolkit::Toolkit& toolkit, const formats::Target& target) {
  return Rejection(absl::StrCat(toolkit.Name(), " does not support ", target.Real(),
                                ". Its targets are ", absl::StrJoin(toolkit.Archs(), ", "),
                                ". Choose one, or add another toolkit with --toolkit."));
}

}  // namespace cujit::plan
