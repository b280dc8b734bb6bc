#include "server/tools/toolbox.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/tools/cuda/cuda_tool.h"
#include "server/tools/tools.h"

namespace cujit::tools {

CUJIT_TOOLS(CUJIT_DECLARE_TOOL)

namespace {

constexpr size_t kLongestName = 32;
// Each is a row of the statistics, and a label of the metrics.
constexpr size_t kMostToolsOfCallers = 64;

bool IsToolName(std::string_view name) {
  return !name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '.' || c == '-' || c == '_';
  });
}

void AddCounts(engine::Tool& tool, v1::GetStatsResponse& stats) {
  v1::ToolStats row;
  row.set_compiles(tool.counts().compiles.value());
  row.set_hits(tool.counts().hits.value());
  row.set_joined(tool.counts().joined.value());
  if (row.ByteSizeLong() == 0) return;
  row.set_tool(tool.name());
  stats.set_compiles(stats.compiles() + row.compiles());
  *stats.add_tools() = std::move(row);
}

}  // namespace

Toolbox::Toolbox(const executors::WorkerTool::Options& options) {
#define CUJIT_ADD(tool) built_in_[#tool] = tool::NewTool(options);
  CUJIT_TOOLS(CUJIT_ADD)
  // Stands for the check of a finished cubin, which is cached but needs no library.
  built_in_[std::string(cuda::ToolOf(v1::BACKEND_NONE))] =
      std::make_unique<cuda::CudaTool>(v1::BACKEND_NONE);
}

executors::WorkerTool& Toolbox::BuiltIn(std::string_view name) const {
  return *built_in_.find(name)->second;
}

absl::StatusOr<engine::Tool*> Toolbox::ForCallers(const std::string& name) {
  {
    const ReaderLock lock(mutex_);
    if (const auto found = for_callers_.find(name); found != for_callers_.end())
      return &found->second;
  }
  if (!IsToolName(name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("an action's tool is a name of 1 to ", kLongestName,
                     " lower-case letters, digits, dots, dashes and underscores"));
  }
  if (built_in_.contains(name)) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " is one of the daemon's own tools. Send `compile`, or use another name."));
  }
  const WriterLock lock(mutex_);
  if (for_callers_.size() >= kMostToolsOfCallers && !for_callers_.contains(name)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "clients have already named ", kMostToolsOfCallers, " tools, which is the limit"));
  }
  return &for_callers_.try_emplace(name, name).first->second;
}

void Toolbox::Trim() {
  for (const auto& [name, tool] : built_in_) tool->Trim();
}

void Toolbox::Clear() {
  for (const auto& [name, tool] : built_in_) tool->Clear();
}

void Toolbox::AddStats(v1::GetStatsResponse& stats) {
  for (const auto& [name, tool] : built_in_) {
    AddCounts(*tool, stats);
    tool->AddStats(stats);
  }
  const WriterLock lock(mutex_);
  for (auto& [name, tool] : for_callers_) AddCounts(tool, stats);
}

}  // namespace cujit::tools
