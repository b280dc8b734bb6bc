#ifndef CUJIT_CLIENT_LAUNCHER_FINGERPRINT_H_
#define CUJIT_CLIENT_LAUNCHER_FINGERPRINT_H_
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace cujit::launcher {

// A fingerprint is the 16 bytes of XXH3-128. That is no defence against forgery, and need not be:
// what a launcher hands in serves only its own user.
std::string Fingerprint(std::string_view bytes);

// The same in hex, for use in a name.
std::string FingerprintInHex(std::string_view bytes);

// Of all of an open file, in little memory. Nothing on an error. `look` sees the file in pieces,
// which overlap by more than the longest spelling of a path.
std::optional<std::string> FingerprintOfFile(
    int fd, const std::function<void(std::string_view piece)>& look = nullptr);

// Nothing unless it is a plain file that can be read.
std::optional<std::string> FingerprintAt(const std::string& path);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_FINGERPRINT_H_
