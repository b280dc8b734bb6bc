// Values as people read them in a terminal.
#ifndef CUJIT_CLIENT_CLI_DISPLAY_H_
#define CUJIT_CLIENT_CLI_DISPLAY_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace cujit::cli {

// Such as "1.5 MiB".
std::string Size(uint64_t bytes);
// Such as "12 ms".
std::string Time(double seconds);

// For text that a user has chosen. Whatever a terminal would act on, or that is not UTF-8, is spelt
// out, as \x1b.
std::string Printable(std::string_view text);

// Adds a line of a report in two columns.
template <typename... Pieces>
void Row(std::string& out, std::string_view label, const Pieces&... pieces) {
  absl::StrAppendFormat(&out, "%-13s %s\n", label, absl::StrCat(pieces...));
}

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_DISPLAY_H_
