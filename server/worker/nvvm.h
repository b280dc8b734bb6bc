#ifndef CUJIT_SERVER_WORKER_NVVM_H_
#define CUJIT_SERVER_WORKER_NVVM_H_

#include <memory>
#include <string>

#include "server/worker/backend.h"

namespace cujit::worker {

// NVVM IR to PTX or LTO-IR. Inputs marked `library` give only what the others use.
absl::StatusOr<std::unique_ptr<Backend>> LoadNvvm(const std::string& path);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_NVVM_H_
