// An output of more than kPartSize is kept as parts of that size. Each is an entry of its own,
// under its fingerprint, so neither the launcher nor the daemon ever holds much of the output.
#ifndef CUJIT_CLIENT_LAUNCHER_PARTS_H_
#define CUJIT_CLIENT_LAUNCHER_PARTS_H_

#include <optional>
#include <string>
#include <string_view>

namespace cujit::launcher {

inline constexpr size_t kPartSize = 4 << 20;

// Gives the list of the file's parts, or nothing unless the daemon has stored them all. They are
// named after `source`.
std::optional<std::string> StoreParts(std::string_view tool, std::string_view source, int fd);

enum class Fetched { kWhole, kPartLost, kFailed };
// Writes the parts in the list to the file.
Fetched FetchParts(std::string_view tool, std::string_view list, int fd);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_PARTS_H_
