#ifndef CUJIT_SERVER_FORMATS_CONTAINERS_H_
#define CUJIT_SERVER_FORMATS_CONTAINERS_H_

#include <string>
#include <string_view>
#include <vector>

#include "server/formats/image.h"

namespace cujit::formats {

// Fatbins, host objects and archives. Each reader checks every size, since nvJitLink does not.

bool LooksLikeFatbin(std::string_view bytes);
bool LooksLikeArchive(std::string_view bytes);

absl::StatusOr<std::vector<Part>> ReadFatbin(std::string_view bytes);
// Gives no part if the object has no device code.
absl::StatusOr<std::vector<Part>> ReadObject(std::string_view bytes);
absl::StatusOr<std::vector<Part>> ReadArchive(std::string_view bytes);

// An image's bytes, decompressed if need be.
absl::StatusOr<std::string> Unpack(const Image& image);

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_CONTAINERS_H_
