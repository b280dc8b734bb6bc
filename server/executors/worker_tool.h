#ifndef CUJIT_SERVER_EXECUTORS_WORKER_TOOL_H_
#define CUJIT_SERVER_EXECUTORS_WORKER_TOOL_H_

#include <optional>
#include <string>

#include "cujit/v1/daemon.pb.h"
#include "server/engine/tool.h"

namespace cujit::executors {

class WorkerExecutor;

// A tool that the daemon's workers can run. Thread-safe.
class WorkerTool : public engine::Tool {
 public:
  // What cujitd's flags say about attachments (server/worker/protocol.proto).
  struct Options {
    // How much memory a tool may keep in them. With 0 it makes none.
    uint64_t attachment_bytes = 0;
    // For tests: make one at first sight, every time.
    bool eager_attachments = false;
  };

  using Tool::Tool;

  // Libraries keep some options in globals, so a worker that has run an action may run only those
  // of the same class after it. Nothing if the library must not run another at all.
  virtual std::optional<std::string> ReuseClass(const v1::Action& /*action*/) const {
    return std::nullopt;
  }

  // Runs the job of `files`. A tool that has a faster way than one plain run overrides this.
  virtual absl::StatusOr<engine::Execution> Run(WorkerExecutor& worker, engine::JobFiles& files);

  // For a tool that keeps things between jobs: to drop those that have idled, to drop them all, and
  // to report on them.
  virtual void Trim() {}
  virtual void Clear() {}
  virtual void AddStats(v1::GetStatsResponse& /*stats*/) {}
};

}  // namespace cujit::executors

#endif  // CUJIT_SERVER_EXECUTORS_WORKER_TOOL_H_
