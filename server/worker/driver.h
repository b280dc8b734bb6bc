#ifndef CUJIT_SERVER_WORKER_DRIVER_H_
#define CUJIT_SERVER_WORKER_DRIVER_H_

#include <memory>
#include <string>

#include "server/worker/backend.h"

namespace cujit::worker {

// The CUDA driver's linker. Loading it starts nothing, measuring it lists the GPUs, and only
// Prepare creates a context. A job's flags are CUjit_options, as "MAX_REGISTERS=32".
absl::StatusOr<std::unique_ptr<Backend>> LoadDriver(const std::string& path);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_DRIVER_H_
