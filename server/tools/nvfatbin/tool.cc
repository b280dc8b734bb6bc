// nvFatbin, on the daemon's side.

#include "server/tools/cuda/cuda_tool.h"

namespace cujit::tools::nvfatbin {

std::unique_ptr<executors::WorkerTool> NewTool(const executors::WorkerTool::Options& /*options*/) {
  return std::make_unique<cuda::ReusableTool>(v1::BACKEND_NVFATBIN);
}

}  // namespace cujit::tools::nvfatbin
