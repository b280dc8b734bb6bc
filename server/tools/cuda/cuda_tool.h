#ifndef CUJIT_SERVER_TOOLS_CUDA_CUDA_TOOL_H_
#define CUJIT_SERVER_TOOLS_CUDA_CUDA_TOOL_H_

#include "server/executors/worker_tool.h"
#include "server/tools/cuda/action.h"

namespace cujit::tools::cuda {

// What the CUDA libraries have in common, on the daemon's side.
class CudaTool : public executors::WorkerTool {
 public:
  explicit CudaTool(v1::Backend backend) : WorkerTool(std::string(ToolOf(backend))) {}

  // The key of recipe 1, which stores and fleet records of format 1 have.
  std::optional<cache::Key> FormerKey(const v1::Action& action) const override;

 protected:
  // A reuse class of the target and of every flag but those that `is_harmless`. Which options a
  // library keeps in globals differs by release: after one job with --restrict, NVRTC compiles
  // every kernel so.
  static std::string ClassOfFlags(const v1::Action& action,
                                  bool (*is_harmless)(std::string_view flag) = nullptr);
};

// For a library that may run any two actions of the same target and flags in one worker.
class ReusableTool : public CudaTool {
 public:
  using CudaTool::CudaTool;

  std::optional<std::string> ReuseClass(const v1::Action& action) const override {
    return ClassOfFlags(action);
  }
};

}  // namespace cujit::tools::cuda

#endif  // CUJIT_SERVER_TOOLS_CUDA_CUDA_TOOL_H_
