#ifndef CUJIT_SERVER_FORMATS_LTOIR_H_
#define CUJIT_SERVER_FORMATS_LTOIR_H_

#include <string>
#include <string_view>

#include "server/formats/image.h"

namespace cujit::formats {

bool LooksLikeLtoIr(std::string_view bytes);

// Reads the versions and the target from the header. The rest is opaque.
absl::StatusOr<Image> ReadLtoIr(std::string_view bytes);

// A header with no code after it. A linker takes it exactly when it takes that version.
std::string LtoIrHeader(const LtoVersion& version, int sm);

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_LTOIR_H_
