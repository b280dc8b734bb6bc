// libNVVM, on the daemon's side.

#include "server/tools/cuda/cuda_tool.h"

namespace cujit::tools::nvvm {

// NVVM IR carries options of its own, so there is no reuse class: the library runs one job.
std::unique_ptr<executors::WorkerTool> NewTool(const executors::WorkerTool::Options& /*options*/) {
  return std::make_unique<cuda::CudaTool>(v1::BACKEND_NVVM);
}

}  // namespace cujit::tools::nvvm
