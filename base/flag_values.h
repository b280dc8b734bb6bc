// Values that the flags of both the daemon and the command take.
#ifndef CUJIT_BASE_FLAG_VALUES_H_
#define CUJIT_BASE_FLAG_VALUES_H_

#include <optional>
#include <string>

#include "absl/time/time.h"

namespace cujit {

// "90", "10m", "1h30m", "7d" or "inf". Nothing for any other text, or a negative time.
std::optional<absl::Duration> ParseTime(const std::string& text);

// From a user's name or number, "cert:NAME" or "token" to the API's spelling, such as "uid:1000".
std::optional<std::string> ParseUser(const std::string& text);

}  // namespace cujit

#endif  // CUJIT_BASE_FLAG_VALUES_H_
