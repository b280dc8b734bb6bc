#ifndef CUJIT_CLIENT_CLI_PRELOAD_H_
#define CUJIT_CLIENT_CLI_PRELOAD_H_

#include "absl/status/statusor.h"
#include "client/common/nvrtc_search.h"

namespace cujit::cli {

// The NVRTC that a command would load, as far as that can be told without running it. It decides
// only which drop-in is preloaded: each process then finds its own build of that major version.
// With no command, it is what this environment's python3 would load.
std::optional<common::NvrtcFile> NvrtcOfCommand(const std::vector<std::string>& command);

// The drop-in to preload in place of `nvrtc`.
//
// CuPy looks for the rest of the toolkit beside the libnvrtc that it finds loaded. So this is, if
// it can be, a copy in `folder` among links to that toolkit's files.
absl::StatusOr<std::string> DropInFor(const common::NvrtcFile& nvrtc, const std::string& folder);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_PRELOAD_H_
