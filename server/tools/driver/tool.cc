// The driver's linker, on the daemon's side.

#include "server/tools/cuda/cuda_tool.h"

namespace cujit::tools::driver {
namespace {

class DriverTool : public cuda::CudaTool {
 public:
  DriverTool() : CudaTool(v1::BACKEND_DRIVER) {}

  std::optional<std::string> ReuseClass(const v1::Action& action) const override {
    return ClassOfFlags(action);
  }
};

}  // namespace

std::unique_ptr<executors::WorkerTool> NewTool(const executors::WorkerTool::Options& /*options*/) {
  return std::make_unique<DriverTool>();
}

}  // namespace cujit::tools::driver
