#ifndef CUJIT_PROTO_FRAME_SOCKET_H_
#define CUJIT_PROTO_FRAME_SOCKET_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace cujit {

// Frames on a stream socket: a 32-bit little-endian length, then that many bytes. It needs only the
// C++ library, so the drop-in can have it. One thread may send while another receives.
class FrameSocket {
 public:
  enum Result { kOk, kClosed, kSilent, kTooLarge };
  static constexpr size_t kLargestFrame = INT32_MAX;  // Protobuf's own limit.

  // Does not own the descriptor.
  explicit FrameSocket(int fd) : fd_(fd) {}

  // How long a call waits with no byte moving before it is kSilent. 0, the default, is for ever.
  void SetPatience(int64_t milliseconds);

  Result Send(std::string_view body) const;
  // For a frame that is too large to hold twice: its length, and then its bytes in any parts.
  Result SendLength(size_t size) const;
  Result SendPart(std::string_view part) const;

  // Says, without waiting, whether the peer is still there, and if `send` shows it an empty frame.
  bool Heartbeat(bool send) const;

  // Polls for a tenth of a millisecond at most, for a reply that may come sooner than a sleeping
  // thread wakes. Each time that is in vain it stays away for longer.
  void AwaitEagerly();

  // Waits for the next frame's length. After kSilent it can be called again.
  Result AwaitFrame(size_t& size);
  // `body` is good until the next call that receives. After kSilent it can be called again.
  Result Receive(std::string_view& body, size_t limit = kLargestFrame);
  // The counterparts of SendLength and SendPart. `part` is not empty, and is as good as `body`.
  Result ReceiveLength(size_t& size);
  Result ReceivePart(std::string_view& part, size_t most);
  // Reads the next frame without keeping it.
  Result Skip();

  int fd() const { return fd_; }

 private:
  Result SendBoth(std::string_view first, std::string_view second) const;
  Result Fill(size_t wanted);
  void Resize(size_t capacity);
  Result AfterFailure(short event, int64_t since) const;

  int fd_;
  int64_t patience_ = 0;
  int calls_to_skip_ = 0;
  int pause_ = 0;
  std::unique_ptr<char[]> buffer_;
  size_t capacity_ = 0;
  // What has been read and not yet taken.
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace cujit

#endif  // CUJIT_PROTO_FRAME_SOCKET_H_
