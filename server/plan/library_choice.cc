#include "server/plan/library_choice.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/toolkit/libraries.h"

namespace cujit::plan {
namespace {

using toolkit::KnownLibrary;

// The archive links in a fraction of the time, but lacks what the library's headers define inline.
std::vector<v1::Kind> FormsToTry(const Goal& goal, const KnownLibrary& library, v1::Kind wanted,
                                 bool lto) {
  if (wanted != v1::KIND_UNSPECIFIED) return {wanted};
  const v1::Options& options = goal.settings.options;
  if (options.has_link_time_optimization() && !options.link_time_optimization())
    return {v1::KIND_ARCHIVE};
  const bool includes_header = std::ranges::any_of(goal.units, [&](const Unit& unit) {
    return unit.module.kind == v1::KIND_SOURCE &&
           absl::StrContains(unit.content.bytes, library.header);
  });
  if (includes_header && !lto) return {v1::KIND_ARCHIVE, v1::KIND_LTOIR};
  return {v1::KIND_LTOIR, v1::KIND_ARCHIVE};
}

absl::StatusOr<Piece> TryFile(const v1::LibraryFile& file, const Goal& goal, const Node& node,
                              const Linker& linker, bool lto) {
  CUJIT_ASSIGN_OR_RETURN(const std::shared_ptr<const Unit> unit, node.load_library(file.path()));
  CUJIT_ASSIGN_OR_RETURN(Piece piece, PieceOf(*unit, goal.settings.target, linker, lto));
  for (const formats::Image& image : piece.images)
    CUJIT_RETURN_IF_ERROR(linker.CheckVersion(file.path(), image));
  piece.library = true;
  return piece;
}

absl::Status NoFileLinks(const Goal& goal, const Node& node, const KnownLibrary& library,
                         v1::Kind wanted) {
  const auto has = [&](v1::Kind form) {
    return !toolkit::RankFiles(node.inventory->libraries, library, {&form, 1}, goal.settings.target)
                .empty();
  };
  const std::string_view working = has(v1::KIND_ARCHIVE) ? "archive"
                                   : has(v1::KIND_LTOIR) ? "ltoir"
                                                         : "";
  const std::string way_out = working.empty()
                                  ? absl::StrCat("Install ", library.packages, ".")
                                  : absl::StrCat("Use --lib ", library.name, ":", working, ".");
  if (wanted == v1::KIND_NVVM_IR || (working.empty() && has(v1::KIND_NVVM_IR))) {
    return Rejection(absl::StrCat("the bitcode of ", library.name,
                                  " is for Clang and LLVM: NVIDIA supports no way to link it "
                                  "with libNVVM or nvJitLink. ",
                                  way_out));
  }
  if (working.empty())
    return Rejection(node.inventory->Missing(absl::StrCat(library.name, " library for this target"),
                                             library.packages));
  return Rejection(
      absl::StrCat(library.name, " is not installed in a form that suits this request. ", way_out));
}

absl::Status Choose(const v1::Library& request, const KnownLibrary& library, const Goal& goal,
                    const Node& node, const Linker& linker, bool lto, LibraryChoice& choice) {
  absl::Status refusal;
  for (const v1::LibraryFile* file :
       toolkit::RankFiles(node.inventory->libraries, library,
                          FormsToTry(goal, library, request.form(), lto), goal.settings.target)) {
    if (file->form() == v1::KIND_NVVM_IR) continue;
    absl::StatusOr<Piece> piece = TryFile(*file, goal, node, linker, lto);
    if (!piece.ok() && !IsRejection(piece.status())) return piece.status();
    refusal.Update(piece.status());
    if (!piece.ok()) continue;

    choice.pieces.push_back(*std::move(piece));
    if (!file->include_path().empty()) {
      choice.headers.push_back(
          {absl::StrCat(toolkit::kReservedFolder, "lib/", library.name, "/include"),
           file->include_path()});
    }
    if (file->form() == v1::KIND_ARCHIVE && !library.header.empty()) {
      absl::StrAppend(&choice.advice, " The archive of ", library.name,
                      " lacks the functions that ", library.header,
                      " defines inline: include that header, or use --lib ", library.name,
                      ":ltoir. ", refusal.message());
    }
    return absl::OkStatus();
  }
  if (refusal.ok()) return NoFileLinks(goal, node, library, request.form());
  if (request.form() == v1::KIND_UNSPECIFIED) return refusal;
  return Rejection(absl::StrCat(refusal.message(), " Without a form, --lib ", library.name,
                                " takes one that fits."));
}

}  // namespace

absl::StatusOr<LibraryChoice> ChooseLibraries(const Goal& goal, const Node& node,
                                              const Linker& linker, bool lto) {
  LibraryChoice choice;
  std::set<const KnownLibrary*> seen;
  for (const v1::Library& request : goal.request.libraries()) {
    CUJIT_ASSIGN_OR_RETURN(const KnownLibrary* library, toolkit::LookUp(request));
    if (library->name == toolkit::kLibdevice || !seen.insert(library).second) continue;
    CUJIT_RETURN_IF_ERROR(Choose(request, *library, goal, node, linker, lto, choice));
  }
  return choice;
}

std::vector<std::string> LibdeviceCalls(const std::vector<Piece>& pieces) {
  constexpr std::string_view kPrefix = "__nv_";
  std::set<std::string> called;
  std::set<std::string> defined;
  for (const Piece& piece : pieces) {
    for (const formats::Image& image : piece.images) {
      if (piece.library ||
          (image.compression == formats::Image::kNone && !absl::StrContains(image.bytes, kPrefix)))
        continue;
      for (const formats::Symbol& symbol :
           formats::ReadSymbols(image).value_or(std::vector<formats::Symbol>())) {
        if (symbol.type != formats::Symbol::kFunction || !symbol.name.starts_with(kPrefix))
          continue;
        if (formats::IsUnresolved(symbol)) {
          called.insert(symbol.name);
        } else if (symbol.binding != formats::Symbol::kLocal) {
          defined.insert(symbol.name);
        }
      }
    }
  }
  std::vector<std::string> missing;
  std::ranges::set_difference(called, defined, std::back_inserter(missing));
  return missing;
}

}  // namespace cujit::plan
