// NVRTC, on the daemon's side.

#include <algorithm>

#include "base/bytes.h"
#include "server/formats/module.h"
#include "server/formats/text.h"
#include "server/tools/cuda/cuda_tool.h"
#include "server/tools/nvrtc/pch_runner.h"
#include "server/tools/nvrtc/source.h"
#include "server/tools/nvrtc/spoilt_entries.h"

namespace cujit::tools::nvrtc {
namespace {

bool OnlySteersThePreprocessor(std::string_view flag) {
  constexpr std::string_view kStarts[] = {"-D",
                                          "-U",
                                          "-I",
                                          "--define-macro=",
                                          "--undefine-macro=",
                                          "--include-path=",
                                          "--pre-include="};
  return std::ranges::any_of(kStarts,
                             [&](std::string_view start) { return flag.starts_with(start); });
}

bool IsCode(std::string_view bytes) {
  const v1::Kind kind = formats::ReadModule(bytes).value_or(formats::Module()).kind;
  return kind == v1::KIND_CUBIN || kind == v1::KIND_PTX || kind == v1::KIND_LTOIR;
}

class NvrtcTool : public cuda::CudaTool {
 public:
  explicit NvrtcTool(const Options& options)
      : CudaTool(v1::BACKEND_NVRTC),
        pch_({.max_bytes = options.attachment_bytes, .eager = options.eager_attachments}) {}

  engine::Repeats RepeatsOf(const v1::Action& action,
                            const engine::JobFiles& files) const override {
    return files.MentionsTime() || formats::MentionsTime(TextsOf(action))
               ? engine::Repeats::kNoTimeMacro
               : engine::Repeats::kYes;
  }

  absl::Status CheckOutcome(const v1::Action& action, const v1::Outcome& outcome) const override {
    if (!outcome.error().empty()) return absl::OkStatus();
    bool has_code = false;
    ptrdiff_t names = 0;
    for (const v1::Output& output : outcome.outputs()) {
      const std::string_view bytes = BytesOf(output.data());
      has_code |= output.name() == cuda::kCode && IsCode(bytes);
      if (output.name() == cuda::kLoweredNames) names = 1 + std::ranges::count(bytes, '\n');
    }
    if (has_code && outcome.result_code() == 0 &&
        names == std::ranges::count(action.inputs(), cuda::kNameExpression, &v1::ActionInput::role))
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        "a compile that succeeds hands in GPU code, and one symbol for each name expression");
  }

  bool IsSpoilt(const v1::Action& action, const cache::Entry& former) const override {
    return MayBeSpoilt(action, former);
  }

  // NVRTC 12.4 writes debug information differently the second time.
  std::optional<std::string> ReuseClass(const v1::Action& action) const override {
    if (cuda::PropertiesOf(action).records_places) return std::nullopt;
    return ClassOfFlags(action, OnlySteersThePreprocessor);
  }

  absl::StatusOr<engine::Execution> Run(executors::WorkerExecutor& worker,
                                        engine::JobFiles& files) override {
    CUJIT_ASSIGN_OR_RETURN(std::optional<worker::Result> result, pch_.Try(worker, files));
    if (result) return executors::ToExecution(*std::move(result));
    CUJIT_RETURN_IF_ERROR(files.Restart().status());
    return WorkerTool::Run(worker, files);
  }

  void Trim() override { pch_.table().Trim(); }
  void Clear() override { pch_.table().Clear(); }
  void AddStats(v1::GetStatsResponse& stats) override { *stats.mutable_pch() = pch_.GetStats(); }

 private:
  PchRunner pch_;
};

}  // namespace

std::unique_ptr<executors::WorkerTool> NewTool(const executors::WorkerTool::Options& options) {
  return std::make_unique<NvrtcTool>(options);
}

}  // namespace cujit::tools::nvrtc
