#ifndef CUJIT_CLIENT_CLI_PRELOAD_H_
#define CUJIT_CLIENT_CLI_PRELOAD_H_

#include <string>

#include "absl/status/statusor.h"

namespace cujit::cli {

// Where the worker and the drop-in are installed.
std::string HelperFolder();

// INVALID_ARGUMENT unless the path is that of a libnvrtc. Gives it as an absolute one.
absl::StatusOr<std::string> CheckNvrtc(const std::string& path);

// This process's LD_PRELOAD, followed by client/dropin/preload.c, and by `nvrtc` unless that is
// empty.
absl::StatusOr<std::string> PreloadList(const std::string& nvrtc);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_PRELOAD_H_
