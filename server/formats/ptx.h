#ifndef CUJIT_SERVER_FORMATS_PTX_H_
#define CUJIT_SERVER_FORMATS_PTX_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/formats/image.h"

namespace cujit::formats {

// Whether the first thing after comments is `.version`.
bool LooksLikePtx(std::string_view text);

// Reads `.version` and `.target`.
absl::StatusOr<Image> ReadPtx(std::string_view text);

// The module-scope functions and variables. Syntax errors are left to the assembler.
std::vector<Symbol> PtxSymbols(std::string_view text);

// The assembler refuses non-ASCII bytes even in comments and file names. This gives the text with
// those replaced, or nothing if it has none.
std::optional<std::string> AsciiPtx(std::string_view text);

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_PTX_H_
