// The driver's linker, on the daemon's side.

#include "server/tools/cuda/cuda_tool.h"

namespace cujit::tools::driver {

std::unique_ptr<executors::WorkerTool> NewTool(const executors::WorkerTool::Options& /*options*/) {
  return std::make_unique<cuda::ReusableTool>(v1::BACKEND_DRIVER);
}

}  // namespace cujit::tools::driver
