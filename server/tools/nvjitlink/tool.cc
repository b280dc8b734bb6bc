// nvJitLink, on the daemon's side.

#include <algorithm>

#include "server/tools/cuda/cuda_tool.h"

namespace cujit::tools::nvjitlink {
namespace {

class NvJitLinkTool : public cuda::CudaTool {
 public:
  NvJitLinkTool() : CudaTool(v1::BACKEND_NVJITLINK) {}

  // LTO-IR carries options of its own, and debug information may differ the second time.
  std::optional<std::string> ReuseClass(const v1::Action& action) const override {
    if (cuda::PropertiesOf(action).records_places ||
        std::ranges::count(action.arguments(), "-lto") > 0)
      return std::nullopt;
    return ClassOfFlags(action);
  }
};

}  // namespace

std::unique_ptr<executors::WorkerTool> NewTool(const executors::WorkerTool::Options& /*options*/) {
  return std::make_unique<NvJitLinkTool>();
}

}  // namespace cujit::tools::nvjitlink
