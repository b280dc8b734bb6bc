#ifndef CUJIT_PROTO_ADDRESS_H_
#define CUJIT_PROTO_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace cujit {

// Whether HOST:PORT surely stays on this machine.
bool IsLoopback(std::string_view address);

// A token, a password or a key, without the byte order mark and blank ends that editors leave.
absl::StatusOr<std::string> ReadSecret(const std::string& path);

}  // namespace cujit

#endif  // CUJIT_PROTO_ADDRESS_H_
