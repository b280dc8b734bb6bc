#ifndef CUJIT_SERVER_EXECUTORS_WORKER_EXECUTOR_H_
#define CUJIT_SERVER_EXECUTORS_WORKER_EXECUTOR_H_

#include <memory>

#include "server/engine/job_files.h"
#include "server/executors/worker_tool.h"
#include "server/worker/pool.h"

namespace cujit::executors {

// Runs a job in one of the daemon's worker processes.
class WorkerExecutor : public engine::Executor {
 public:
  WorkerExecutor(worker::Pool& pool, WorkerTool& tool, std::shared_ptr<const worker::Setup> setup)
      : pool_(pool), tool_(tool), setup_(std::move(setup)) {}

  absl::StatusOr<engine::Execution> Execute(engine::JobFiles& files) override {
    return tool_.Run(*this, files);
  }

  // For WorkerTool::Run: one run of any job, for as long as somebody waits for the job of `files`.
  // `attachment` is a descriptor for this run alone, or -1.
  absl::StatusOr<worker::Result> RunOnce(const worker::Job& job, engine::JobFiles& files,
                                         const worker::FileReader& read, int attachment = -1);

 private:
  worker::Pool& pool_;
  WorkerTool& tool_;
  const std::shared_ptr<const worker::Setup> setup_;
};

// Answers a worker's question from the job's files, which puts the path into the manifest.
absl::StatusOr<worker::FileReply> ReadForWorker(engine::JobFiles& files, const std::string& path);

engine::Execution ToExecution(worker::Result result);

}  // namespace cujit::executors

#endif  // CUJIT_SERVER_EXECUTORS_WORKER_EXECUTOR_H_
