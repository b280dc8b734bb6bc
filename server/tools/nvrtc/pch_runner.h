#ifndef CUJIT_SERVER_TOOLS_NVRTC_PCH_RUNNER_H_
#define CUJIT_SERVER_TOOLS_NVRTC_PCH_RUNNER_H_

#include <optional>

#include "server/executors/worker_executor.h"
#include "server/tools/nvrtc/pch_table.h"

namespace cujit::tools::nvrtc {

// Compiles from a precompiled header where the outcome is sure to be that of a plain compile.
// docs/architecture.md says what could make them differ. Thread-safe.
class PchRunner {
 public:
  explicit PchRunner(PchTable::Options options) : table_(options) {}

  // Nothing if a plain compile should follow, which must restart `files`. An error is one that a
  // plain compile would meet too.
  absl::StatusOr<std::optional<worker::Result>> Try(executors::WorkerExecutor& worker,
                                                    engine::JobFiles& files);

  PchTable& table() { return table_; }
  v1::PchStats GetStats();

 private:
  // Null if it cannot be made, which has then been counted.
  absl::StatusOr<std::shared_ptr<const Pch>> Build(const v1::Action& prefix,
                                                   executors::WorkerExecutor& worker,
                                                   engine::JobFiles& files);
  absl::StatusOr<std::optional<worker::Result>> Use(const PchTable::Choice& choice,
                                                    executors::WorkerExecutor& worker,
                                                    engine::JobFiles& files);
  // `field` is the number of a field of v1::PchObstacles.
  void CountObstacle(int field);

  PchTable table_;
  Mutex mutex_;
  v1::PchStats stats_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::tools::nvrtc

#endif  // CUJIT_SERVER_TOOLS_NVRTC_PCH_RUNNER_H_
