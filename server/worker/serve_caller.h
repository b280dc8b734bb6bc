#ifndef CUJIT_SERVER_WORKER_SERVE_CALLER_H_
#define CUJIT_SERVER_WORKER_SERVE_CALLER_H_

#include <optional>
#include <string>
#include <vector>

#include "server/worker/serve_daemon.h"

namespace cujit::worker {

// Runs one leased action for the program that has started this process, on that program's own
// files. A drop-in has it done here, and not in the program, because only here is every path that
// the tool looks at seen.
//
// On descriptor 3 it receives the LocalResponse that holds the lease, and sends LocalRequests that
// hold hand-ins, for the program to pass on to the daemon as they are. The last has the outcome.
// With `roots`, it reads no file outside them. Gives the exit status.
int ServeCaller(BackendLoader load, const std::string& library,
                const std::optional<std::vector<std::string>>& roots);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_SERVE_CALLER_H_
