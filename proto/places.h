#ifndef CUJIT_PROTO_PLACES_H_
#define CUJIT_PROTO_PLACES_H_

#include <string_view>

namespace cujit {

// Stands for the folder in a program's name when that does not exist. Nothing is ever under it.
inline constexpr std::string_view kAbsentFolder = "/cujit/absent";

}  // namespace cujit

#endif  // CUJIT_PROTO_PLACES_H_
