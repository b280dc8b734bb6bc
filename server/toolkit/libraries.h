#ifndef CUJIT_SERVER_TOOLKIT_LIBRARIES_H_
#define CUJIT_SERVER_TOOLKIT_LIBRARIES_H_

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "cujit/v1/capabilities.pb.h"
#include "server/formats/target.h"

namespace cujit::toolkit {

inline constexpr std::string_view kLibdevice = "device";

// A device library that cujit knows how to find.
struct KnownLibrary {
  std::string_view name;
  // Its files are STEM.FORM and STEM_sm_NN.FORM.
  std::string_view stem;
  // A header that marks its include folder. Empty if it has none of its own.
  std::string_view header;
  // What to install.
  std::string_view packages;
};

std::span<const KnownLibrary> KnownLibraries();

// Checks the name and the form. "libnvshmem_device" and "libdevice" are taken too.
absl::StatusOr<const KnownLibrary*> LookUp(const v1::Library& library);

// Reads the form and the target from a file's name. Nothing if it is not a file of this library.
std::optional<v1::LibraryFile> Recognise(const KnownLibrary& library, std::string_view file_name);

// The files of a library that suit a target, best first: by installation, then by form in the order
// given, then by nearest target. Other forms are left out.
std::vector<const v1::LibraryFile*> RankFiles(std::span<const v1::LibraryFile> files,
                                              const KnownLibrary& library,
                                              std::span<const v1::Kind> forms,
                                              const std::optional<formats::Target>& target);

}  // namespace cujit::toolkit

#endif  // CUJIT_SERVER_TOOLKIT_LIBRARIES_H_
