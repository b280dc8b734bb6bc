#include "proto/framing.h"

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace cujit {
namespace {

absl::Status ToStatus(FrameSocket::Result result) {
  if (result == FrameSocket::kOk) return absl::OkStatus();
  return result == FrameSocket::kSilent
             ? absl::DeadlineExceededError("the peer did not answer in time")
             : absl::UnavailableError("the peer closed the connection");
}

absl::Status NoMessage() { return absl::DataLossError("a frame holds no message"); }

// In gRPC's words, so that clients treat both sockets alike.
absl::Status TooLarge(size_t size, size_t limit) {
  return absl::ResourceExhaustedError(
      absl::StrCat("message larger than max (", size, " vs. ", limit, ")"));
}

// A larger message is never in memory a second time, as a frame.
constexpr size_t kLargestWhole = 480 << 10;
constexpr int kPartSize = 128 << 10;

struct PartWriter : google::protobuf::io::CopyingOutputStream {
  explicit PartWriter(const FrameSocket& socket) : socket(socket) {}

  bool Write(const void* bytes, int size) override {
    result = socket.SendPart({static_cast<const char*>(bytes), static_cast<size_t>(size)});
    return result == FrameSocket::kOk;
  }

  const FrameSocket& socket;
  FrameSocket::Result result = FrameSocket::kOk;
};

struct PartReader : google::protobuf::io::CopyingInputStream {
  explicit PartReader(FrameSocket& socket) : socket(socket), result(socket.ReceiveLength(left)) {}

  int Read(void* bytes, int size) override {
    std::string_view part;
    if (result == FrameSocket::kOk && left > 0)
      result = socket.ReceivePart(part, std::min<size_t>(left, size));
    left -= part.copy(static_cast<char*>(bytes), size);
    return result == FrameSocket::kOk ? static_cast<int>(part.size()) : -1;
  }

  FrameSocket& socket;
  size_t left = 0;
  FrameSocket::Result result;
};

absl::Status SendInParts(const FrameSocket& socket, const google::protobuf::MessageLite& message,
                         size_t size) {
  PartWriter writer(socket);
  writer.result = socket.SendLength(size);
  google::protobuf::io::CopyingOutputStreamAdaptor stream(&writer, kPartSize);
  if (writer.result == FrameSocket::kOk && message.SerializeToZeroCopyStream(&stream))
    stream.Flush();
  return ToStatus(writer.result);
}

absl::Status ReceiveInParts(FrameSocket& socket, google::protobuf::MessageLite& message) {
  PartReader reader(socket);
  google::protobuf::io::CopyingInputStreamAdaptor stream(&reader, kPartSize);
  const bool parsed =
      message.ParseFromBoundedZeroCopyStream(&stream, static_cast<int>(reader.left));
  reader.Skip(static_cast<int>(reader.left));
  return parsed || reader.result != FrameSocket::kOk ? ToStatus(reader.result) : NoMessage();
}

}  // namespace

absl::Status SendMessage(const FrameSocket& socket, const google::protobuf::MessageLite& message,
                         size_t limit) {
  const size_t size = message.ByteSizeLong();
  if (size > limit) return TooLarge(size, limit);
  if (size > kLargestWhole) return SendInParts(socket, message, size);
  uint8_t small[16 << 10];
  const auto large =
      size > sizeof small ? std::make_unique_for_overwrite<uint8_t[]>(size) : nullptr;
  uint8_t* bytes = large != nullptr ? large.get() : small;
  message.SerializeWithCachedSizesToArray(bytes);
  return ToStatus(socket.Send({reinterpret_cast<const char*>(bytes), size}));
}

absl::Status ReceiveMessage(FrameSocket& socket, google::protobuf::MessageLite& message,
                            size_t limit) {
  size_t size = 0;
  if (const auto result = socket.AwaitFrame(size); result != FrameSocket::kOk)
    return ToStatus(result);
  if (size > limit) {
    const absl::Status skipped = ToStatus(socket.Skip());
    return skipped.ok() ? TooLarge(size, limit) : skipped;
  }
  if (size > kLargestWhole) return ReceiveInParts(socket, message);
  std::string_view body;
  if (const auto result = socket.Receive(body); result != FrameSocket::kOk) return ToStatus(result);
  return message.ParseFromString(body) ? absl::OkStatus() : NoMessage();
}

}  // namespace cujit
