#ifndef CUJIT_SERVER_EXECUTORS_CALLER_EXECUTOR_H_
#define CUJIT_SERVER_EXECUTORS_CALLER_EXECUTOR_H_

#include "server/engine/job_files.h"
#include "server/files/client_files.h"

namespace cujit::executors {

// Has the client run a job: sends it a lease, and takes what it hands in. The job's outcome is then
// that client's word, and the engine keeps it for that user alone.
class CallerExecutor : public engine::Executor {
 public:
  // It is told the size of each outcome, and its error refuses that outcome.
  using Admit = std::function<absl::Status(uint64_t bytes)>;

  CallerExecutor(files::ClientFiles& client, Admit admit)
      : client_(client), admit_(std::move(admit)) {}

  absl::StatusOr<engine::Execution> Execute(engine::JobFiles& files) override;

 private:
  absl::Status RecordFiles(v1::HandIn& hand_in, engine::JobFiles& files);

  files::ClientFiles& client_;
  const Admit admit_;
};

}  // namespace cujit::executors

#endif  // CUJIT_SERVER_EXECUTORS_CALLER_EXECUTOR_H_
