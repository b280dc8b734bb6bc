#ifndef CUJIT_SERVER_TOOLS_TOOLBOX_H_
#define CUJIT_SERVER_TOOLS_TOOLBOX_H_

#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "server/executors/worker_tool.h"

namespace cujit::tools {

// The daemon's tools, by name. They live as long as it does. Thread-safe.
class Toolbox {
 public:
  explicit Toolbox(const executors::WorkerTool::Options& options);

  // For a name that the planner gives.
  executors::WorkerTool& BuiltIn(std::string_view name) const;

  // A tool that only callers run, which is made when it is first named. The names of the built-in
  // tools are refused, since their actions mean what the daemon says they mean.
  absl::StatusOr<engine::Tool*> ForCallers(const std::string& name);

  // These pass the call on to every tool.
  void Trim();
  void Clear();
  void AddStats(v1::GetStatsResponse& stats);

 private:
  std::map<std::string, std::unique_ptr<executors::WorkerTool>, std::less<>> built_in_;
  SharedMutex mutex_;
  std::map<std::string, engine::Tool> for_callers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::tools

#endif  // CUJIT_SERVER_TOOLS_TOOLBOX_H_
