#include "server/formats/module.h"

#include <elf.h>

#include <tuple>

#include "server/formats/containers.h"
#include "server/formats/cubin.h"
#include "server/formats/ltoir.h"
#include "server/formats/nvvm_ir.h"
#include "server/formats/ptx.h"

namespace cujit::formats {
namespace {

absl::StatusOr<Module> OfImage(const absl::StatusOr<Image>& image) {
  if (!image.ok()) return image.status();
  return Module{image->kind, {Part{.images = {*image}}}};
}

absl::StatusOr<Module> OfParts(v1::Kind kind, absl::StatusOr<std::vector<Part>> parts) {
  if (!parts.ok()) return parts.status();
  if (parts->empty())
    return Rejection(std::string("it is ").append(Describe(kind)) + " with no device code");
  return Module{kind, *std::move(parts)};
}

}  // namespace

bool IsBinary(std::string_view bytes) {
  return bytes.starts_with(ELFMAG) || LooksLikeLtoIr(bytes) || LooksLikeFatbin(bytes) ||
         LooksLikeArchive(bytes) || LooksLikeBitcode(bytes);
}

absl::StatusOr<Module> ReadModule(std::string_view bytes) {
  if (LooksLikeCubin(bytes)) return OfImage(ReadCubin(bytes));
  if (LooksLikeLtoIr(bytes)) return OfImage(ReadLtoIr(bytes));
  if (LooksLikeFatbin(bytes)) return OfParts(v1::KIND_FATBIN, ReadFatbin(bytes));
  if (LooksLikeArchive(bytes)) return OfParts(v1::KIND_ARCHIVE, ReadArchive(bytes));
  if (bytes.starts_with(ELFMAG)) return OfParts(v1::KIND_OBJECT, ReadObject(bytes));
  if (LooksLikeBitcode(bytes) || LooksLikeIrText(bytes)) return Module{v1::KIND_NVVM_IR};
  if (LooksLikePtx(bytes)) return OfImage(ReadPtx(bytes));
  return Module{v1::KIND_SOURCE};
}

absl::Status ReadImage(Image& image) {
  if (image.unread && image.kind == v1::KIND_CUBIN) {
    CUJIT_ASSIGN_OR_RETURN(const std::string bytes, Unpack(image));
    CUJIT_ASSIGN_OR_RETURN(const Image cubin, ReadCubin(bytes));
    image.release = cubin.release;
    image.linkable = image.linkable && cubin.linkable;
  }
  image.unread = false;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Symbol>> ReadSymbols(const Image& image) {
  if (image.kind == v1::KIND_LTOIR || image.bytes.empty()) return std::vector<Symbol>();
  CUJIT_ASSIGN_OR_RETURN(const std::string bytes, Unpack(image));
  if (image.kind == v1::KIND_PTX) return PtxSymbols(bytes);
  return CubinSymbols(bytes);
}

const Image* ChooseImage(const Part& part, const std::optional<Target>& target, bool lto) {
  const auto merit = [&](const Image& image) {
    const int form = image.kind == v1::KIND_LTOIR   ? (lto ? 3 : 0)
                     : image.kind == v1::KIND_CUBIN ? 2
                                                    : 1;
    const Target made_for = image.target.value_or(Target());
    return std::tuple(form, made_for.sm, made_for.features != Target::kPortable);
  };
  const Image* best = nullptr;
  for (const Image& image : part.images) {
    const bool fits = !target || !image.target ||
                      (image.kind == v1::KIND_CUBIN ? target->Runs(*image.target)
                                                    : target->Compiles(*image.target));
    if (fits && (best == nullptr || merit(image) > merit(*best))) best = &image;
  }
  return best;
}

}  // namespace cujit::formats
