#include "proto/address.h"

#include <arpa/inet.h>

#include <string>

namespace cujit {

bool IsLoopback(std::string_view address) {
  const std::string host(address.substr(0, address.rfind(':')));
  in_addr number{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &number) == 1 &&
          ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET);
}

}  // namespace cujit
