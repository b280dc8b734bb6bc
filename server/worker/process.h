#ifndef CUJIT_SERVER_WORKER_PROCESS_H_
#define CUJIT_SERVER_WORKER_PROCESS_H_

#include <sys/types.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "base/files.h"
#include "server/worker/protocol.pb.h"

namespace cujit::worker {

// Says what is at a path. Its error ends the job.
using FileResolver = std::function<absl::StatusOr<FileReply>(const std::string& path)>;

// The daemon's handle on one worker process. For one thread at a time.
class Process {
 public:
  // Starts `program` with an empty environment, and waits until it has loaded the libraries.
  static absl::StatusOr<std::unique_ptr<Process>> Start(const std::string& program,
                                                        const Setup& setup);
  // Kills the process.
  ~Process();

  const Probe& probe() const { return probe_; }
  bool alive() const;

  // After an error the process is dead: INTERNAL for a crash, DEADLINE_EXCEEDED, CANCELLED, or the
  // resolver's own.
  absl::StatusOr<JobResult> Run(const Job& job, const FileResolver& resolve, absl::Duration limit,
                                const std::stop_token& stop);

 private:
  Process() = default;

  absl::StatusOr<JobResult> Converse(const Job& job, const FileResolver& resolve,
                                     absl::Time deadline, absl::Status& resolver_error);
  // Ends the process, and says how it ended and what it printed last.
  std::string Bury();

  pid_t pid_ = 0;
  UniqueFd socket_;
  UniqueFd lifeline_;
  UniqueFd console_;
  Probe probe_;
};

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_PROCESS_H_
