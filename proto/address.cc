#include "proto/address.h"

#include <arpa/inet.h>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"

namespace cujit {

bool IsLoopback(std::string_view address) {
  const std::string host(address.substr(0, address.rfind(':')));
  in_addr number{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &number) == 1 &&
          ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET);
}

absl::StatusOr<std::string> ReadSecret(const std::string& path) {
  CUJIT_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 1 << 20));
  const std::string_view secret =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  if (secret.empty()) return absl::InvalidArgumentError(path + " is empty");
  return std::string(secret);
}

}  // namespace cujit
