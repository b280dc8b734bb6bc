#ifndef CUJIT_SERVER_ENGINE_EXECUTOR_H_
#define CUJIT_SERVER_ENGINE_EXECUTOR_H_

#include "absl/status/statusor.h"
#include "cujit/v1/action.pb.h"

namespace cujit::engine {

class JobFiles;

// Whether the same action on the same files would give the same outcome again, and if not, why.
// Only an outcome that repeats is stored.
enum class Repeats { kYes, kNoTimeMacro, kNoTimings, kInDoubt };

// What an executor gives back.
struct Execution {
  v1::Outcome outcome;
  Repeats repeats = Repeats::kYes;
};

// Who runs a miss: a worker of the daemon, or the caller under a lease. server/executors/ has both.
class Executor {
 public:
  virtual ~Executor() = default;

  // Runs the job that `files` belongs to. Every path that the tool looks at must pass through
  // `files`, which makes the manifest of them. An error means that there is no outcome: INTERNAL
  // for a crash, DEADLINE_EXCEEDED, CANCELLED when the job was stopped, UNAVAILABLE if it could not
  // begin, or what `files` gave.
  virtual absl::StatusOr<Execution> Execute(JobFiles& files) = 0;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_EXECUTOR_H_
