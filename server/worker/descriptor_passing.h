#ifndef CUJIT_SERVER_WORKER_DESCRIPTOR_PASSING_H_
#define CUJIT_SERVER_WORKER_DESCRIPTOR_PASSING_H_

#include "absl/status/status.h"
#include "base/files.h"

namespace cujit::worker {

// Descriptors, passed one to a packet over a unix socket.
absl::Status SendDescriptor(int socket, int descriptor);
// Not valid if none came.
UniqueFd ReceiveDescriptor(int socket);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_DESCRIPTOR_PASSING_H_
