#include "server/plan/link_route.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/plan/library_choice.h"
#include "server/toolkit/libraries.h"

namespace cujit::plan {
namespace {

using formats::Version;

constexpr Version kFirstIncrementalLinker = {13, 2};

// The name of an input that can only be linked with LTO; empty if there is none.
std::string InputNeedingLto(const Goal& goal) {
  for (const Unit& unit : goal.units) {
    for (const formats::Part& part : unit.module.parts) {
      const formats::Image* image = formats::ChooseImage(part, goal.settings.target, /*lto=*/false);
      if (image != nullptr && image->kind == v1::KIND_LTOIR) return unit.name;
    }
  }
  return "";
}

// One piece for each input, in order.
absl::StatusOr<std::vector<Piece>> Prepare(const Goal& goal, const Node& node,
                                           const Toolchain& toolchain, bool lto,
                                           const LibraryChoice& libraries, Draft& draft) {
  std::vector<Piece> pieces(goal.units.size());
  // CUDA C++ first, so that it is what gets `extra_flags`.
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (goal.units[i].module.kind != v1::KIND_SOURCE) continue;
    CUJIT_ASSIGN_OR_RETURN(pieces[i], draft.CompileSource(goal.units[i], *toolchain.compiler,
                                                          lto ? v1::KIND_LTOIR : v1::KIND_CUBIN,
                                                          /*linked=*/true, libraries.headers));
  }
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Unit& unit = goal.units[i];
    if (unit.module.kind == v1::KIND_NVVM_IR) {
      const v1::Kind output = lto ? v1::KIND_LTOIR : v1::KIND_PTX;
      CUJIT_ASSIGN_OR_RETURN(
          const toolkit::Toolkit* nvvm,
          ChooseNvvm(goal, node, output,
                     lto && toolchain.lowerer ? &*toolchain.lowerer : &toolchain.linker,
                     goal.settings.options.use_libdevice()));
      CUJIT_ASSIGN_OR_RETURN(pieces[i], draft.CompileIr(unit, *nvvm, output));
    } else if (unit.module.kind != v1::KIND_SOURCE) {
      CUJIT_ASSIGN_OR_RETURN(pieces[i], PieceOf(unit, goal.settings.target, toolchain.linker, lto));
    }
  }
  return pieces;
}

absl::Status AddLibdevice(const Goal& goal, const Node& node, const Linker& linker,
                          std::vector<Piece>& pieces, Draft& draft) {
  const v1::Options& options = goal.settings.options;
  // After an incremental link the last link adds it, once.
  if ((options.has_use_libdevice() && !options.use_libdevice()) || options.incremental())
    return absl::OkStatus();
  const std::vector<std::string> calls = LibdeviceCalls(pieces);
  if (calls.empty()) return absl::OkStatus();
  const absl::StatusOr<const toolkit::Toolkit*> nvvm =
      ChooseNvvm(goal, node, v1::KIND_PTX, &linker, /*needs_libdevice=*/true);
  if (!nvvm.ok()) return WithContext(nvvm.status(), "the code calls " + calls.front());
  CUJIT_ASSIGN_OR_RETURN(pieces.emplace_back(), draft.ExtractFromLibdevice(calls, **nvvm));
  return absl::OkStatus();
}

absl::Status CheckPieces(const Goal& goal, const Linker& linker, const std::vector<Piece>& pieces) {
  CUJIT_RETURN_IF_ERROR(linker.CheckTarget(goal.settings.target));
  for (const Piece& piece : pieces) {
    for (const formats::Image& image : piece.images) {
      if (goal.settings.output == v1::KIND_PTX && image.kind != v1::KIND_LTOIR) {
        return Rejection(absl::StrCat("a link can give PTX only from LTO-IR, and ", piece.name,
                                      " is ", formats::Describe(image.kind), ". Ask for a cubin."));
      }
      CUJIT_RETURN_IF_ERROR(linker.CheckVersion(piece.name, image));
    }
  }
  return absl::OkStatus();
}

// Replaces the pieces of LTO-IR by one of PTX.
absl::Status Lower(const Goal& goal, const Linker& lowerer, std::vector<Piece>& pieces,
                   Draft& draft) {
  const auto rest = std::ranges::stable_partition(
      pieces, [](const Piece& piece) { return piece.Has(v1::KIND_LTOIR); });
  const std::vector<Piece> lto(pieces.begin(), rest.begin());
  const auto is_mixed = [](const Piece& piece) {
    return piece.Has(v1::KIND_PTX) || piece.Has(v1::KIND_CUBIN);
  };
  if (lto.empty() || std::ranges::any_of(lto, is_mixed))
    return Rejection("the mixed route does not apply");
  CUJIT_RETURN_IF_ERROR(CheckPieces(goal, lowerer, lto));
  pieces.erase(pieces.begin() + 1, rest.begin());
  CUJIT_ASSIGN_OR_RETURN(pieces.front(),
                         draft.Link(lto, lowerer, v1::KIND_PTX, /*partial=*/true, ""));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> WantsLto(const Goal& goal) {
  const v1::Options& options = goal.settings.options;
  const std::string input = InputNeedingLto(goal);
  const bool needed = !input.empty() || goal.settings.output == v1::KIND_PTX;
  if (needed && options.has_link_time_optimization() && !options.link_time_optimization()) {
    return absl::InvalidArgumentError(
        absl::StrCat("link_time_optimization = false conflicts with ",
                     input.empty() ? "linking to PTX" : input + ", which is LTO-IR"));
  }
  return needed || options.link_time_optimization();
}

absl::StatusOr<const toolkit::Toolkit*> ChooseNvvm(const Goal& goal, const Node& node,
                                                   v1::Kind output, const Linker* linker,
                                                   bool needs_libdevice) {
  std::vector<const toolkit::Toolkit*> toolkits =
      PreferredToolkits(*node.inventory, goal.settings.output);
  std::ranges::stable_partition(toolkits, [&](const auto* toolkit) {
    return linker != nullptr && toolkit == linker->toolkit();
  });
  absl::Status refusal;
  for (const toolkit::Toolkit* toolkit : toolkits) {
    const worker::Library& nvvm = toolkit->nvvm;
    if (!toolkit::Toolkit::Has(nvvm) || (needs_libdevice && toolkit->files.libdevice.empty()))
      continue;
    const formats::Image made{.kind = output,
                              .ptx = Version::FromNumber(nvvm.ptx()),
                              .release = Version::FromNumber(nvvm.version())};
    const absl::Status status = !toolkit->Supports(nvvm, goal.settings.target)
                                    ? TargetRejection(*toolkit, *goal.settings.target)
                                : linker == nullptr
                                    ? absl::OkStatus()
                                    : linker->CheckVersion("libNVVM's output", made);
    if (status.ok()) return toolkit;
    refusal.Update(status);
  }
  if (!refusal.ok()) return refusal;
  return Rejection(node.inventory->Missing(needs_libdevice ? "libNVVM with libdevice" : "libNVVM",
                                           toolkit::KnownLibraries().front().packages));
}

absl::StatusOr<Plan> PlanLink(const Goal& goal, const Node& node, const Toolchain& toolchain) {
  const options::Settings& settings = goal.settings;
  const bool by_driver = toolchain.linker.backend() == v1::BACKEND_DRIVER;
  if (settings.options.incremental() &&
      (by_driver || toolchain.linker.release() < kFirstIncrementalLinker)) {
    return Rejection(absl::StrCat("incremental needs nvJitLink ", kFirstIncrementalLinker.Text(),
                                  " or newer. Add such a toolkit with --toolkit."));
  }
  CUJIT_ASSIGN_OR_RETURN(bool lto, WantsLto(goal));
  CUJIT_ASSIGN_OR_RETURN(
      const LibraryChoice libraries,
      ChooseLibraries(goal, node, toolchain.lowerer.value_or(toolchain.linker), lto));
  lto = lto || AnyHas(libraries.pieces, v1::KIND_LTOIR);

  Draft draft(goal, node);
  CUJIT_ASSIGN_OR_RETURN(std::vector<Piece> pieces,
                         Prepare(goal, node, toolchain, lto, libraries, draft));
  std::ranges::copy(libraries.pieces, std::back_inserter(pieces));
  CUJIT_RETURN_IF_ERROR(AddLibdevice(goal, node, toolchain.linker, pieces, draft));
  std::string advice = libraries.advice;
  if (toolchain.lowerer) {
    CUJIT_RETURN_IF_ERROR(Lower(goal, *toolchain.lowerer, pieces, draft));
    advice +=
        " This link took the mixed route, on which the other inputs cannot use what the LTO-IR "
        "defines. "
        "Send PTX only, or add a newer toolkit with --toolkit.";
  }
  CUJIT_RETURN_IF_ERROR(CheckPieces(goal, toolchain.linker, pieces));
  const bool partial =
      settings.options.incremental() ||
      (settings.output == v1::KIND_PTX && settings.options.relocatable_device_code());
  CUJIT_RETURN_IF_ERROR(
      draft.Link(pieces, toolchain.linker, settings.output, partial, std::move(advice)).status());

  return std::move(draft).Finish(toolchain.lowerer ? v1::ROUTE_MIXED
                                 : by_driver       ? v1::ROUTE_DRIVER
                                                   : v1::ROUTE_NVJITLINK,
                                 absl::StrCat("links ",
                                              AnyHas(pieces, v1::KIND_LTOIR) ? "LTO-IR"
                                              : AnyHas(pieces, v1::KIND_PTX) ? "PTX"
                                                                             : "cubins",
                                              by_driver ? " with the driver" : " with nvJitLink"));
}

}  // namespace cujit::plan
