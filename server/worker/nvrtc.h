#ifndef CUJIT_SERVER_WORKER_NVRTC_H_
#define CUJIT_SERVER_WORKER_NVRTC_H_

#include <memory>
#include <string>

#include "server/worker/backend.h"

namespace cujit::worker {

// CUDA C++ to cubin, PTX or LTO-IR.
absl::StatusOr<std::unique_ptr<Backend>> LoadNvrtc(const std::string& path);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_NVRTC_H_
