#ifndef CUJIT_SERVER_FORMATS_TEXT_H_
#define CUJIT_SERVER_FORMATS_TEXT_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace cujit::formats {

// Undoes what editors add and the compilers refuse: drops a byte order mark and trailing NULs, and
// turns UTF-16 or UTF-32 into UTF-8 and lines that end in CR alone into plain ones, and keeps a
// comment in Shift-JIS, GBK or Big5 from swallowing the next line. Gives nothing if `text` needs
// none of that. Rejects text with a NUL inside, where the compilers would silently stop reading.
absl::StatusOr<std::optional<std::string>> CleanText(std::string_view text);

// Whether preprocessing these texts may expand __TIME__, __DATE__ or __TIMESTAMP__. Errs towards
// yes, and sees through line splices and a name pasted from two or three pieces of them.
bool MentionsTime(const std::vector<std::string_view>& texts);
// The same for __BASE_FILE__.
bool MentionsBaseFile(const std::vector<std::string_view>& texts);

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_TEXT_H_
