#ifndef CUJIT_PROTO_ADDRESS_H_
#define CUJIT_PROTO_ADDRESS_H_

#include <string_view>

namespace cujit {

// Whether HOST:PORT surely stays on this machine.
bool IsLoopback(std::string_view address);

}  // namespace cujit

#endif  // CUJIT_PROTO_ADDRESS_H_
