#include "base/flag_values.h"

#include <pwd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cujit {

std::optional<absl::Duration> ParseTime(const std::string& text) {
  absl::Duration time;
  if (std::string_view days = text; absl::ConsumeSuffix(&days, "d")) {
    if (days.find_first_not_of("0123456789.") != std::string_view::npos ||
        !absl::ParseDuration(absl::StrCat(days, "h"), &time))
      return std::nullopt;
    return time * 24;
  }
  const bool parsed = absl::ParseDuration(text, &time) || absl::ParseDuration(text + "s", &time);
  return parsed && time >= absl::ZeroDuration() ? std::optional(time) : std::nullopt;
}

std::optional<std::string> ParseUser(const std::string& text) {
  if (text == "token" || text.starts_with("cert:")) return text;
  uid_t number = 0;
  if (const passwd* found = getpwnam(text.c_str())) {
    number = found->pw_uid;
  } else if (!absl::SimpleAtoi(absl::StripPrefix(text, "uid:"), &number)) {
    return std::nullopt;
  }
  return absl::StrCat("uid:", number);
}

}  // namespace cujit
