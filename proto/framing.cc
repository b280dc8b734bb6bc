#include "proto/framing.h"

#include <endian.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/time/clock.h"
#include "base/files.h"

namespace cujit {
namespace {

constexpr size_t kLargestMessage = INT_MAX;  // Protobuf's own limit.

absl::Status AwaitSocket(int socket, short event, absl::Time deadline) {
  const int64_t left = absl::ToInt64Milliseconds(deadline - absl::Now());
  if (left <= 0) return absl::DeadlineExceededError("the peer did not answer in time");
  pollfd waiter = {.fd = socket, .events = event};
  poll(&waiter, 1, static_cast<int>(std::min<int64_t>(left, INT_MAX)));
  return absl::OkStatus();
}

// Moves `size` bytes: out for POLLOUT, in for POLLIN.
absl::Status Transfer(int socket, short direction, char* data, size_t size, absl::Time deadline) {
  const int flags = MSG_NOSIGNAL | (deadline == absl::InfiniteFuture() ? 0 : MSG_DONTWAIT);
  while (size > 0) {
    const ssize_t count =
        direction == POLLOUT ? send(socket, data, size, flags) : recv(socket, data, size, flags);
    if (count > 0) {
      data += count;
      size -= count;
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      CUJIT_RETURN_IF_ERROR(AwaitSocket(socket, direction, deadline));
    } else {
      return absl::UnavailableError("the peer closed the connection");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SendMessage(int socket, const google::protobuf::MessageLite& message,
                         absl::Time deadline) {
  const size_t size = message.ByteSizeLong();
  if (size > kLargestMessage) return absl::ResourceExhaustedError("a message is over 2 GiB");
  const uint32_t prefix = htole32(size);
  std::string frame(reinterpret_cast<const char*>(&prefix), sizeof prefix);
  message.AppendToString(&frame);
  return Transfer(socket, POLLOUT, frame.data(), frame.size(), deadline);
}

absl::Status ReceiveMessage(int socket, google::protobuf::MessageLite& message,
                            absl::Time deadline) {
  uint32_t prefix = 0;
  CUJIT_RETURN_IF_ERROR(
      Transfer(socket, POLLIN, reinterpret_cast<char*>(&prefix), sizeof prefix, deadline));
  if (le32toh(prefix) > kLargestMessage) return absl::DataLossError("a frame is over 2 GiB");
  std::string body(le32toh(prefix), '\0');
  CUJIT_RETURN_IF_ERROR(Transfer(socket, POLLIN, body.data(), body.size(), deadline));
  if (!message.ParseFromString(body)) return absl::DataLossError("a frame holds no message");
  return absl::OkStatus();
}

}  // namespace cujit
