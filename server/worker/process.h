#ifndef CUJIT_SERVER_WORKER_PROCESS_H_
#define CUJIT_SERVER_WORKER_PROCESS_H_

#include <sys/types.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "base/files.h"
#include "proto/frame_socket.h"
#include "server/worker/protocol.pb.h"

namespace cujit::worker {

// Says what is at a path. Its error ends the job.
using FileReader = std::function<absl::StatusOr<FileReply>(const std::string& path)>;

// A job with what it needs besides.
struct Assignment {
  const Job& job;
  // See executors::WorkerTool::ReuseClass.
  std::optional<std::string> reuse_class;
  const FileReader& read;
  std::stop_token stop;
  // The file of the job's attachment, opened for this job alone.
  int attachment = -1;
};

// The daemon's handle on one worker process. For one thread at a time.
class Process {
 public:
  // Starts `program` with an empty environment, and waits until it has loaded the libraries.
  // UNAVAILABLE if it does not get that far.
  static absl::StatusOr<std::unique_ptr<Process>> Start(const std::string& program,
                                                        const Setup& setup);
  // Kills the process.
  ~Process();

  const Probe& probe() const { return probe_; }
  bool alive() const;

  // After an error the process is dead: INTERNAL for a crash, DEADLINE_EXCEEDED, CANCELLED, or the
  // reader's own.
  absl::StatusOr<Result> Run(const Assignment& assignment, absl::Duration limit);

 private:
  Process() = default;

  absl::StatusOr<Result> Converse(const Assignment& assignment, absl::Time deadline,
                                  absl::Status& reader_error);
  // Ends the process, and says how it ended and what it printed last.
  std::string Terminate();

  pid_t pid_ = 0;
  UniqueFd socket_;
  FrameSocket frames_{-1};
  UniqueFd attachments_;
  UniqueFd lifeline_;
  UniqueFd console_;
  Probe probe_;
};

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_PROCESS_H_
