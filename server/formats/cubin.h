#ifndef CUJIT_SERVER_FORMATS_CUBIN_H_
#define CUJIT_SERVER_FORMATS_CUBIN_H_

#include <string_view>
#include <vector>

#include "server/formats/image.h"

namespace cujit::formats {

// Whether the bytes start as an ELF file for a CUDA machine.
bool LooksLikeCubin(std::string_view bytes);

// Checks the structure, and reads the target, the release and whether it can be linked.
absl::StatusOr<Image> ReadCubin(std::string_view bytes);

absl::StatusOr<std::vector<Symbol>> CubinSymbols(std::string_view bytes);

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_CUBIN_H_
