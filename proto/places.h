#ifndef CUJIT_PROTO_PLACES_H_
#define CUJIT_PROTO_PLACES_H_

#include <string_view>

namespace cujit {

// The working directory of a job whose output cannot depend on it, or whose request names none.
inline constexpr std::string_view kNeutralFolder = "/cujit/cwd";

// Stands for the folder in a program's name when that does not exist. Nothing is ever under it.
inline constexpr std::string_view kAbsentFolder = "/cujit/absent";

// Whether the path is that folder or lies in it, to judge by its spelling.
inline bool IsUnder(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace cujit

#endif  // CUJIT_PROTO_PLACES_H_
