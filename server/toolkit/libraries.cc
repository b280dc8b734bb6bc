#include "server/toolkit/libraries.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace cujit::toolkit {
namespace {

constexpr KnownLibrary kLibraries[] = {
    {kLibdevice, "libdevice", "",
     "pip's nvidia-nvvm or nvidia-cuda-nvcc-cu12, or conda's cuda-nvvm"},
    {"nvshmem_device", "libnvshmem_device", "nvshmem.h",
     "pip's nvidia-nvshmem-cu13 or -cu12, or conda's libnvshmem-static and libnvshmem-dev"},
    {"nccl_device", "libnccl_device", "nccl_device.h",
     "pip's nvidia-nccl-cu13 or -cu12, or conda's nccl"},
    {"cudadevrt", "libcudadevrt", "", "pip's nvidia-cuda-runtime, or conda's cuda-cudart-static"},
};

// Longest first.
constexpr std::pair<std::string_view, v1::Kind> kForms[] = {{".ltoir.fatbin", v1::KIND_LTOIR},
                                                            {".ltoir", v1::KIND_LTOIR},
                                                            {".10.bc", v1::KIND_NVVM_IR},
                                                            {".bc", v1::KIND_NVVM_IR},
                                                            {".a", v1::KIND_ARCHIVE}};

}  // namespace

std::span<const KnownLibrary> KnownLibraries() { return kLibraries; }

absl::StatusOr<const KnownLibrary*> LookUp(const v1::Library& library) {
  if (library.form() != v1::KIND_UNSPECIFIED &&
      std::ranges::none_of(kForms, [&](const auto& row) { return row.second == library.form(); })) {
    return absl::InvalidArgumentError(
        "a library's form is an archive, LTO-IR or NVVM IR (bitcode)");
  }
  for (const KnownLibrary& known : kLibraries) {
    if (library.name() == known.name || library.name() == known.stem) return &known;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no device library called '", library.name(), "'. The names are ",
      absl::StrJoin(kLibraries, ", ",
                    [](std::string* out, const KnownLibrary& known) { out->append(known.name); }),
      ". Give any other library as an input."));
}

std::optional<v1::LibraryFile> Recognise(const KnownLibrary& library, std::string_view file_name) {
  if (!absl::ConsumePrefix(&file_name, library.stem)) return std::nullopt;
  for (const auto& [suffix, form] : kForms) {
    if (!absl::ConsumeSuffix(&file_name, suffix)) continue;
    v1::LibraryFile file;
    file.set_name(library.name);
    file.set_form(form);
    if (file_name.empty()) return file;
    const absl::StatusOr<formats::Target> target = formats::Target::Parse(file_name.substr(1));
    if (!file_name.starts_with("_sm_") || !target.ok()) break;
    file.set_arch(target->Real());
    return file;
  }
  return std::nullopt;
}

std::vector<const v1::LibraryFile*> RankFiles(std::span<const v1::LibraryFile> files,
                                              const KnownLibrary& library,
                                              std::span<const v1::Kind> forms,
                                              const std::optional<formats::Target>& target) {
  std::vector<std::pair<std::tuple<size_t, ptrdiff_t, int>, const v1::LibraryFile*>> ranked;
  absl::flat_hash_map<std::string_view, size_t> folders;
  for (const v1::LibraryFile& file : files) {
    const auto form = std::ranges::find(forms, file.form());
    if (file.name() != library.name || form == forms.end()) continue;
    const formats::Target made_for =
        formats::Target::Parse(file.arch()).value_or(formats::Target());
    if (target && !target->Compiles(made_for)) continue;
    const std::string_view folder = std::string_view(file.path()).substr(0, file.path().rfind('/'));
    const size_t installation = folders.try_emplace(folder, folders.size()).first->second;
    // With no target, the file for every target comes first.
    ranked.push_back(
        {{installation, form - forms.begin(), target ? -made_for.sm : made_for.sm}, &file});
  }
  std::ranges::sort(ranked);
  std::vector<const v1::LibraryFile*> result;
  result.reserve(ranked.size());
  for (const auto& [rank, file] : ranked) result.push_back(file);
  return result;
}

}  // namespace cujit::toolkit
