// Questions about the source, the headers and the flags of one of NVRTC's actions. Pure.

#ifndef CUJIT_SERVER_TOOLS_NVRTC_SOURCE_H_
#define CUJIT_SERVER_TOOLS_NVRTC_SOURCE_H_

#include <string_view>
#include <vector>

#include "cujit/v1/action.pb.h"

namespace cujit::tools::nvrtc {

// All that the action gives the preprocessor directly.
std::vector<std::string_view> TextsOf(const v1::Action& action);

// Without one, NVRTC looks at no path for an #include <name>, so a manifest has no trace of it.
bool HasIncludeFolder(const v1::Action& action);

// An in-memory header of the source's name competes with the source, and no path is looked at.
bool HasHeaderOfItsName(const v1::Action& action);

// What follows the last slash.
inline std::string_view LastName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace cujit::tools::nvrtc

#endif  // CUJIT_SERVER_TOOLS_NVRTC_SOURCE_H_
