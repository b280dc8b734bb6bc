#ifndef CUJIT_SERVER_API_LIBRARY_CALLS_H_
#define CUJIT_SERVER_API_LIBRARY_CALLS_H_

#include "server/api/daemon.h"

namespace cujit::api {

// The task of repeating a program's calls. It takes their data. Where the daemon lacks the library
// it is FAILED_PRECONDITION, unless the caller `can_run` it.
absl::StatusOr<std::shared_ptr<const engine::Task>> TaskOfCalls(Daemon& daemon,
                                                                v1::LibraryCalls& calls,
                                                                const Peer& peer, bool can_run);

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_LIBRARY_CALLS_H_
