#include "server/plan/draft.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/formats/nvvm_ir.h"

namespace cujit::plan {
namespace {

using formats::Version;
using v1::Options;

namespace cuda = tools::cuda;

void AddCode(const Piece& piece, Step& step) {
  if (piece.step >= 0) step.feeds.push_back({step.action.inputs_size(), piece.step});
  v1::ActionInput& input = step.AddInput(piece.name, cuda::RoleOf(piece.kind), piece.content);
  if (piece.library) input.add_tags(cuda::kLibrary);
  if (piece.step >= 0) input.add_tags(cuda::kMadeHere);
}

std::string Place(const Unit& unit, const formats::Part& part) {
  return part.member.empty() ? unit.name : absl::StrCat(unit.name, "(", part.member, ")");
}

bool HasCode(const formats::Image& image) {
  const absl::StatusOr<std::vector<formats::Symbol>> symbols = formats::ReadSymbols(image);
  return !symbols.ok() || std::ranges::any_of(*symbols, [](const formats::Symbol& symbol) {
    return symbol.binding != formats::Symbol::kUndefined &&
           !symbol.name.starts_with("__nv_reserved");
  });
}

}  // namespace

bool Piece::Has(v1::Kind image_kind) const {
  return std::ranges::find(images, image_kind, &formats::Image::kind) != images.end();
}

bool AnyHas(std::span<const Piece> pieces, v1::Kind image_kind) {
  return std::ranges::any_of(pieces, [&](const Piece& piece) { return piece.Has(image_kind); });
}

absl::Status NoImageFits(const Unit& unit, const formats::Part& part,
                         const formats::Target& target) {
  const auto describe = [](std::string* out, const formats::Image& image) {
    absl::StrAppend(out, formats::Describe(image.kind), " for ", image.target->Real());
  };
  return Rejection(absl::StrCat(
      Place(unit, part), part.images.front().kind == unit.module.kind ? " is " : " holds ",
      absl::StrJoin(part.images, ", ", describe), ", which cannot be used for ", target.Real(),
      ". Make it for that target, or change the arch."));
}

absl::StatusOr<Piece> PieceOf(const Unit& unit, const std::optional<formats::Target>& target,
                              const Linker& linker, bool lto) {
  Piece piece{.name = unit.name, .kind = unit.module.kind, .content = unit.content};
  for (const formats::Part& part : unit.module.parts) {
    formats::Part usable = part;
    if (target && !linker.TakesEarlierCubin(*target)) {
      std::erase_if(usable.images, [&](const formats::Image& image) {
        return image.kind == v1::KIND_CUBIN && image.target->sm != target->sm;
      });
    }
    const formats::Image* chosen = formats::ChooseImage(usable, target, lto);
    if (chosen == nullptr && !part.images.front().linkable && !HasCode(part.images.front()))
      continue;
    if (chosen == nullptr) return NoImageFits(unit, part, *target);
    formats::Image image = *chosen;
    CUJIT_RETURN_IF_ERROR(WithContext(formats::ReadImage(image), Place(unit, part)));
    if (image.linkable) {
      piece.images.push_back(image);
    } else if (HasCode(image)) {
      return Rejection(absl::StrCat(Place(unit, part),
                                    " is not relocatable, and a linker would silently drop it. "
                                    "Make it with --rdc (nvcc -rdc=true or -dc)."));
    }
  }
  return piece;
}

Step& Draft::AddStep(v1::Backend backend, const worker::Library& library, v1::Kind output,
                     options::Flags flags, bool partial) {
  const options::Settings& settings = goal_.settings;
  Step& step = steps_.emplace_back();
  step.action = cuda::NewAction(backend, library.build_id(),
                                {.output = output,
                                 .arch = settings.target ? settings.target->Real() : "",
                                 .release = Version::FromNumber(library.version()),
                                 .records_places = settings.records_places,
                                 .partial = partial});
  for (std::string& flag : flags) step.action.add_arguments(std::move(flag));
  // Only a job that can record the folder is told it, so no other can depend on it.
  const std::string& folder = goal_.request.working_directory();
  const bool records_folder =
      settings.records_places || (backend == v1::BACKEND_NVRTC && output == v1::KIND_LTOIR);
  step.action.set_working_directory(records_folder && !folder.empty() ? folder : kNeutralFolder);
  return step;
}

Piece Draft::Made(std::string name, Version release) const {
  formats::Image image{.kind = cuda::OutputKindOf(steps_.back().action), .release = release};
  if (image.kind == v1::KIND_PTX) image.ptx = formats::PtxOfRelease(release);
  return {std::move(name), image.kind, {}, static_cast<int>(steps_.size()) - 1, {image}};
}

absl::StatusOr<Piece> Draft::CompileSource(const Unit& unit, const toolkit::Toolkit& toolkit,
                                           v1::Kind output, bool linked,
                                           std::span<const toolkit::Mount> library_headers) {
  const options::Settings& settings = goal_.settings;
  const Options& o = settings.options;
  if (linked && ((o.has_relocatable_device_code() && !o.relocatable_device_code()) ||
                 o.extensible_whole_program())) {
    return absl::InvalidArgumentError(
        absl::StrCat(o.extensible_whole_program() ? "extensible_whole_program"
                                                  : "relocatable_device_code = false",
                     " conflicts with linking ", unit.name, ", which must be relocatable"));
  }
  options::Flags flags;
  if (settings.target) flags.push_back("--gpu-architecture=" + settings.target->Text());
  if (o.relocatable_device_code() || (linked && output != v1::KIND_LTOIR))
    flags.emplace_back("--relocatable-device-code=true");
  flags_.MarkApplied(Options::kRelocatableDeviceCodeFieldNumber);
  if (output == v1::KIND_LTOIR) {
    flags.emplace_back("--dlink-time-opt");
    flags_.MarkApplied(Options::kLinkTimeOptimizationFieldNumber);
  }
  std::ranges::move(flags_.ForNvrtc(), std::back_inserter(flags));
  std::vector<toolkit::Mount> mounts;
  if (!goal_.request.no_toolkit_headers()) mounts = toolkit.HeaderMounts();
  std::ranges::copy(library_headers, std::back_inserter(mounts));
  for (const toolkit::Mount& mount : mounts)
    flags.push_back("--include-path=" + mount.virtual_path);

  Step& step = AddStep(v1::BACKEND_NVRTC, toolkit.nvrtc, output, std::move(flags));
  step.setup = &toolkit.setup;
  step.toolkit_id = toolkit.id;
  step.mounts = std::move(mounts);
  step.AddSource(unit);
  return Made(unit.name, Version::FromNumber(toolkit.nvrtc.version()));
}

Step& Draft::AddNvvmStep(const toolkit::Toolkit& toolkit, v1::Kind output, options::Flags flags) {
  if (goal_.settings.target)
    flags.insert(flags.begin(), "-arch=" + goal_.settings.target->Virtual());
  Step& step = AddStep(v1::BACKEND_NVVM, toolkit.nvvm, output, std::move(flags));
  step.setup = &toolkit.setup;
  step.toolkit_id = toolkit.id;
  return step;
}

absl::Status Draft::AddLibdevice(Step& step, const toolkit::Toolkit& toolkit) {
  CUJIT_ASSIGN_OR_RETURN(const std::shared_ptr<const Unit> libdevice,
                         node_.load_library(toolkit.files.libdevice));
  AddCode({.name = libdevice->name,
           .kind = v1::KIND_NVVM_IR,
           .content = libdevice->content,
           .library = true},
          step);
  return absl::OkStatus();
}

absl::StatusOr<Piece> Draft::CompileIr(const Unit& unit, const toolkit::Toolkit& toolkit,
                                       v1::Kind output) {
  const Options& o = goal_.settings.options;
  Step& step = AddNvvmStep(toolkit, output, flags_.ForNvvm());
  AddCode({unit.name, v1::KIND_NVVM_IR, unit.content}, step);
  if (output == v1::KIND_LTOIR) flags_.MarkApplied(Options::kLinkTimeOptimizationFieldNumber);
  if (!std::exchange(took_extra_sources_, true)) {
    flags_.MarkApplied(Options::kExtraSourcesFieldNumber);
    v1::Input declared;
    declared.set_kind(v1::KIND_NVVM_IR);
    for (int i = 0; i < o.extra_sources_size(); ++i) {
      CUJIT_ASSIGN_OR_RETURN(const Unit extra,
                             ReadUnit(absl::StrCat("extra_sources[", i, "]"),
                                      Content::Own(o.extra_sources(i)), declared));
      AddCode({extra.name, v1::KIND_NVVM_IR, extra.content}, step);
    }
  }
  if (!toolkit.files.libdevice.empty() && (o.use_libdevice() || !o.has_use_libdevice())) {
    CUJIT_RETURN_IF_ERROR(AddLibdevice(step, toolkit));
  }
  return Made(unit.name, Version::FromNumber(toolkit.nvvm.version()));
}

absl::StatusOr<Piece> Draft::ExtractFromLibdevice(const std::vector<std::string>& functions,
                                                  const toolkit::Toolkit& toolkit) {
  Step& step = AddNvvmStep(toolkit, v1::KIND_PTX, flags_.ForLibdevice());
  AddCode({"libdevice calls", v1::KIND_NVVM_IR, Content::Own(formats::IrKeeping(functions))}, step);
  CUJIT_RETURN_IF_ERROR(AddLibdevice(step, toolkit));
  Piece piece = Made("libdevice", Version::FromNumber(toolkit.nvvm.version()));
  piece.library = true;
  return piece;
}

absl::StatusOr<Piece> Draft::Link(std::span<const Piece> pieces, const Linker& linker,
                                  v1::Kind output, bool partial, std::string advice) {
  const options::Settings& settings = goal_.settings;
  const bool lto = AnyHas(pieces, v1::KIND_LTOIR);
  options::Flags flags;
  if (linker.backend() == v1::BACKEND_NVJITLINK) {
    if (const int level = settings.options.optimization_level(); level != 0 && level != 3) {
      return absl::InvalidArgumentError(
          absl::StrCat("optimization_level is ", level, ", but nvJitLink takes 0 or 3"));
    }
    if (lto && settings.quiet_assembler) {
      return absl::InvalidArgumentError(
          "ptxas_options: -w is refused in an LTO link, where a warning is the only sign of an "
          "undefined variable");
    }
    if (settings.target) flags.push_back("-arch=" + settings.target->Text());
    if (lto) flags.emplace_back("-lto");
    if (output == v1::KIND_PTX) flags.emplace_back("-ptx");
  }
  if (lto) flags_.MarkApplied(Options::kLinkTimeOptimizationFieldNumber);
  const v1::LinkScope scope = lto                            ? v1::LINK_SCOPE_LTO
                              : AnyHas(pieces, v1::KIND_PTX) ? v1::LINK_SCOPE_CODE_GENERATION
                                                             : v1::LINK_SCOPE_UNSPECIFIED;
  std::ranges::move(flags_.ForLinker(linker.backend(), scope), std::back_inserter(flags));

  int stage = 0;
  for (const Piece& piece : pieces) {
    if (piece.step >= 0) stage = std::max(stage, steps_[piece.step].stage + 1);
  }
  Step& step = AddStep(linker.backend(), linker.library(), output, std::move(flags), partial);
  step.setup = &linker.setup();
  if (linker.toolkit() != nullptr) step.toolkit_id = linker.toolkit()->id;
  step.stage = stage;
  step.advice = std::move(advice);
  for (const Piece& piece : pieces) AddCode(piece, step);
  return Made("the PTX made from the LTO-IR", linker.release());
}

void Draft::PassThrough(const std::string& name, Content cubin) {
  Step& step = steps_.emplace_back();
  step.action = cuda::NewAction(v1::BACKEND_NONE, "", {.output = v1::KIND_CUBIN});
  AddCode({name, v1::KIND_CUBIN, std::move(cubin)}, step);
}

absl::StatusOr<Plan> Draft::Finish(v1::Route route, std::string_view work) && {
  CUJIT_RETURN_IF_ERROR(flags_.CheckAllApplied(work));
  return Plan{route, std::move(steps_), node_.inventory, goal_.settings.timed};
}

}  // namespace cujit::plan
