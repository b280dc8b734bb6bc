#ifndef CUJIT_PROTO_FRAMING_H_
#define CUJIT_PROTO_FRAMING_H_

#include "absl/status/status.h"
#include "google/protobuf/message_lite.h"
#include "proto/frame_socket.h"

namespace cujit {

// One message in each frame. These give UNAVAILABLE when the peer has gone, DEADLINE_EXCEEDED when
// it is silent, RESOURCE_EXHAUSTED for a message over `limit`, and DATA_LOSS for a frame that holds
// none. Only after the last two is the socket still in step.
absl::Status SendMessage(const FrameSocket& socket, const google::protobuf::MessageLite& message,
                         size_t limit = FrameSocket::kLargestFrame);
absl::Status ReceiveMessage(FrameSocket& socket, google::protobuf::MessageLite& message,
                            size_t limit = FrameSocket::kLargestFrame);

}  // namespace cujit

#endif  // CUJIT_PROTO_FRAMING_H_
