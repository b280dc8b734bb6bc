#ifndef CUJIT_SERVER_WORKER_NVJITLINK_H_
#define CUJIT_SERVER_WORKER_NVJITLINK_H_

#include <memory>
#include <string>

#include "server/worker/backend.h"

namespace cujit::worker {

// PTX, LTO-IR, relocatable cubins and containers of them to a cubin; LTO-IR to PTX.
// An `nvrtc` of the same release lists the targets, which spares trying each.
absl::StatusOr<std::unique_ptr<Backend>> LoadNvJitLink(const std::string& path,
                                                       const Library& nvrtc);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_NVJITLINK_H_
