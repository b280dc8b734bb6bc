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

  // Says, without waiting, whether the peer is still there, and if `send` shows it an empty frame.
  bool Pulse(bool send) const;

  // Polls for a tenth of a millisecond at most, for a reply that may come sooner than a sleeping
  // thread wakes. Each time that is in vain it stays away for longer.
  void AwaitEagerly();

  // Waits for the next frame's length. After kSilent it can be called again.
  Result AwaitFrame(size_t& size);
  // `body` is good until the next of these three calls. After kSilent it can be called again.
  Result Receive(std::string_view& body, size_t limit = kLargestFrame);
  // Reads the next frame without keeping it.
  Result Skip();

  int fd() const { return fd_; }

 private:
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
