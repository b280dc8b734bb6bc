#include "proto/framing.h"

#include "absl/strings/str_cat.h"

namespace cujit {
namespace {

absl::Status ToStatus(FrameSocket::Result result) {
  if (result == FrameSocket::kOk) return absl::OkStatus();
  return result == FrameSocket::kSilent
             ? absl::DeadlineExceededError("the peer did not answer in time")
             : absl::UnavailableError("the peer closed the connection");
}

// In gRPC's words, so that clients treat both doors alike.
absl::Status TooLarge(size_t size, size_t limit) {
  return absl::ResourceExhaustedError(
      absl::StrCat("message larger than max (", size, " vs. ", limit, ")"));
}

}  // namespace

absl::Status SendMessage(const FrameSocket& socket, const google::protobuf::MessageLite& message,
                         size_t limit) {
  const size_t size = message.ByteSizeLong();
  if (size > limit) return TooLarge(size, limit);
  uint8_t small[16 << 10];
  const auto large =
      size > sizeof small ? std::make_unique_for_overwrite<uint8_t[]>(size) : nullptr;
  uint8_t* bytes = large != nullptr ? large.get() : small;
  message.SerializeWithCachedSizesToArray(bytes);
  return ToStatus(socket.Send({reinterpret_cast<const char*>(bytes), size}));
}

absl::Status ReceiveMessage(FrameSocket& socket, google::protobuf::MessageLite& message,
                            size_t limit) {
  std::string_view body;
  const FrameSocket::Result result = socket.Receive(body, limit);
  if (size_t size = 0;
      result == FrameSocket::kTooLarge && socket.AwaitFrame(size) == FrameSocket::kOk) {
    const absl::Status skipped = ToStatus(socket.Skip());
    return skipped.ok() ? TooLarge(size, limit) : skipped;
  }
  if (result != FrameSocket::kOk) return ToStatus(result);
  return message.ParseFromString(body) ? absl::OkStatus()
                                       : absl::DataLossError("a frame holds no message");
}

}  // namespace cujit
