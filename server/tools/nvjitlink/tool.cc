// nvJitLink, on the daemon's side.

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "proto/places.h"
#include "server/tools/cuda/calls.h"
#include "server/tools/cuda/cuda_tool.h"

namespace cujit::tools::nvjitlink {
namespace {

class NvJitLinkTool : public cuda::CudaTool {
 public:
  NvJitLinkTool() : CudaTool(v1::BACKEND_NVJITLINK) {}

  // LTO-IR carries options of its own, and debug information may differ the second time.
  std::optional<std::string> ReuseClass(const v1::Action& action) const override {
    if (cuda::HoldsCalls(action)) return ClassOfCalls(action);
    if (cuda::PropertiesOf(action).records_places ||
        std::ranges::count(action.arguments(), "-lto") > 0)
      return std::nullopt;
    return ClassOfFlags(action);
  }

 private:
  // A worker keeps a program's link open between its calls (replay.h). Where no other link may
  // follow that one, the class also holds its first input, so that only its own calls find the
  // worker.
  static std::string ClassOfCalls(const v1::Action& action) {
    const bool is_alone = std::ranges::count(action.arguments(), "-lto") > 0 ||
                          action.working_directory() != kNeutralFolder ||
                          std::ranges::any_of(action.inputs(), [](const v1::ActionInput& input) {
                            return input.data().Contains(".file");
                          });
    return absl::StrCat("calls ", is_alone ? absl::HashOf(action.inputs(0).data()) : 0,
                        ClassOfFlags(action));
  }
};

}  // namespace

std::unique_ptr<executors::WorkerTool> NewTool(const executors::WorkerTool::Options& /*options*/) {
  return std::make_unique<NvJitLinkTool>();
}

}  // namespace cujit::tools::nvjitlink
