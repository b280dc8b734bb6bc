#ifndef CUJIT_SERVER_RPC_CLIENT_LIMITS_H_
#define CUJIT_SERVER_RPC_CLIENT_LIMITS_H_

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace cujit::rpc {

// What both servers allow a client.
struct ClientLimits {
  uint64_t max_message_bytes = 0;
  uint32_t max_connections = 0;
  // How long it may keep the daemon waiting in the middle of a call.
  absl::Duration client_timeout;
};

// What a server says to a client for whom it has no room.
absl::Status TooManyConnections(uint32_t limit);

// Why a conversation has failed, in the same words on every server.
absl::Status ClientHasGone();
// `what` completes "the client did not".
absl::Status ClientIsSilent(std::string_view what);

// That, for a client that has last been sent this message of a stream.
template <typename Response>
absl::Status ClientIsSilentAfter(const Response& message) {
  if constexpr (requires { message.has_lease(); }) {
    if (message.has_lease()) return ClientIsSilent("renew its lease");
  }
  if constexpr (requires { message.has_query(); }) {
    return ClientIsSilent(message.has_query() ? "answer a question about its files"
                                              : "read its results");
  }
  return ClientIsSilent("send the next piece");
}

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_CLIENT_LIMITS_H_
