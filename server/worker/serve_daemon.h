#ifndef CUJIT_SERVER_WORKER_SERVE_DAEMON_H_
#define CUJIT_SERVER_WORKER_SERVE_DAEMON_H_

#include <functional>
#include <memory>

#include "server/worker/backend.h"

namespace cujit::worker {

// The descriptor on which a worker talks to the process that has started it.
inline constexpr int kSocket = 3;

// Loads a tool's library. `so_far` describes those that have been loaded before it.
using BackendLoader = absl::StatusOr<std::unique_ptr<Backend>> (*)(const LibraryPath& library,
                                                                   const Probe& so_far);

// Makes the kernel kill this process when the other end of descriptor 4 closes, however its parent
// has ended. False if there is no such descriptor, or it has closed already.
bool DieWithParent();

// Loads the libraries that the daemon names, confines this process, and runs the daemon's jobs one
// at a time. Gives the exit status.
int ServeDaemon(BackendLoader load);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_SERVE_DAEMON_H_
