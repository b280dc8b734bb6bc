#ifndef CUJIT_SERVER_FORMATS_MODULE_H_
#define CUJIT_SERVER_FORMATS_MODULE_H_

#include <optional>
#include <string_view>
#include <vector>

#include "server/formats/image.h"

namespace cujit::formats {

// What some bytes are. Everything here is pure and bounds-checked, and a fault in the bytes is a
// Rejection whose message goes on from the input's name.

// An input, as far as it can be read without a vendor library. Views into its bytes.
struct Module {
  v1::Kind kind = v1::KIND_UNSPECIFIED;
  // None for CUDA C++ and NVVM IR.
  std::vector<Part> parts;
};

// Whether the bytes start as one of the binary forms. If not, they should be text.
bool IsBinary(std::string_view bytes);

// Text must have been through CleanText.
absl::StatusOr<Module> ReadModule(std::string_view bytes);

// Unpacks an `unread` image to learn what its container does not say.
absl::Status ReadImage(Image& image);

// Empty for LTO-IR.
absl::StatusOr<std::vector<Symbol>> ReadSymbols(const Image& image);

// The image that a linker takes for `target`: LTO-IR if `lto`, else a cubin, else PTX, else LTO-IR,
// and of these the nearest. Null if none fits. With no target, all fit.
const Image* ChooseImage(const Part& part, const std::optional<Target>& target, bool lto);

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_MODULE_H_
