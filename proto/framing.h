#ifndef CUJIT_PROTO_FRAMING_H_
#define CUJIT_PROTO_FRAMING_H_

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "google/protobuf/message_lite.h"

namespace cujit {

// Messages on a plain stream socket: a 32-bit little-endian length, then that many bytes.
// Both calls give UNAVAILABLE when the peer has gone and DEADLINE_EXCEEDED when it is late.

absl::Status SendMessage(int socket, const google::protobuf::MessageLite& message,
                         absl::Time deadline = absl::InfiniteFuture());

absl::Status ReceiveMessage(int socket, google::protobuf::MessageLite& message,
                            absl::Time deadline = absl::InfiniteFuture());

}  // namespace cujit

#endif  // CUJIT_PROTO_FRAMING_H_
