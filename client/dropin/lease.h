#ifndef CUJIT_CLIENT_DROPIN_LEASE_H_
#define CUJIT_CLIENT_DROPIN_LEASE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/dropin/messages.h"
#include "proto/frame_socket.h"

namespace cujit::dropin {

// When the daemon lacks the program's library or has no worker in time, it leases the compile to
// the drop-in. That has it run by a cujit-worker of its own (server/worker/serve_caller.h), which
// sees every header that is read, and hands the outcome in. Thread-safe.

// How long the drop-in may be silent under a lease. 0 if it cannot take one.
double LeaseSeconds();

// Runs the lease in `frame`, and sends the daemon all that is handed in. With `roots`, it reads no
// file outside them. False if there is no outcome, after which the connection must be closed.
bool HoldLease(std::string_view frame, std::string_view library,
               const std::optional<std::vector<std::string>>& roots, const FrameSocket& daemon);

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_LEASE_H_
