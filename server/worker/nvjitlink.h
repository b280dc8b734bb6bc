#ifndef CUJIT_SERVER_WORKER_NVJITLINK_H_
#define CUJIT_SERVER_WORKER_NVJITLINK_H_

#include <memory>
#include <string>

#include "server/worker/backend.h"

namespace cujit::worker {

// PTX, LTO-IR, relocatable cubins and containers of them to a cubin; LTO-IR to PTX.
absl::StatusOr<std::unique_ptr<Backend>> LoadNvJitLink(const std::string& path);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_NVJITLINK_H_
