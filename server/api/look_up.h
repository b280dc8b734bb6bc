#ifndef CUJIT_SERVER_API_LOOK_UP_H_
#define CUJIT_SERVER_API_LOOK_UP_H_

#include "server/api/daemon.h"

namespace cujit::api {

// Finds the outcome of an action, or of a program's calls of a library. On a miss it has a worker
// or the caller run that, or waits for another request that is doing so. It takes the request's
// data.
absl::StatusOr<v1::LookUpResult> LookUp(Daemon& daemon, v1::LookUp& request,
                                        const v1::Description& description, const Call& call);

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_LOOK_UP_H_
