#ifndef CUJIT_SERVER_API_LOOK_UP_H_
#define CUJIT_SERVER_API_LOOK_UP_H_

#include "server/api/daemon.h"

namespace cujit::api {

// Finds the outcome of an action that only the caller can run. On a miss it leases the action to
// the caller, or waits for another of the user's calls that holds the lease. It takes the action.
absl::StatusOr<v1::LookUpResult> LookUp(Daemon& daemon, v1::LookUp& request, const Call& call);

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_LOOK_UP_H_
