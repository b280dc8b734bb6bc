#include "proto/frame_socket.h"

#include <endian.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>

namespace cujit {
namespace {

constexpr size_t kPrefixSize = sizeof(uint32_t);
constexpr size_t kFirstCapacity = 32 << 10;
constexpr size_t kLargestKeptCapacity = 512 << 10;

int64_t NowMilliseconds() {
  using std::chrono::steady_clock;
  return std::chrono::floor<std::chrono::milliseconds>(steady_clock::now().time_since_epoch())
      .count();
}

}  // namespace

// With the socket's own timeouts, a call that need not wait long is one system call and no poll.
void FrameSocket::SetPatience(int64_t milliseconds) {
  if (milliseconds == patience_) return;
  patience_ = milliseconds;
  const timeval limit = {milliseconds / 1000, milliseconds % 1000 * 1000};
  setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  setsockopt(fd_, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

// kOk means: try again. A signal restarts the socket's timeout, so the time left is kept here.
FrameSocket::Result FrameSocket::AfterFailure(short event, int64_t since) const {
  if (errno != EINTR && errno != EAGAIN) return kClosed;
  while (true) {
    const int64_t left = std::clamp<int64_t>(since + patience_ - NowMilliseconds(), 0, INT32_MAX);
    pollfd waiter = {.fd = fd_, .events = event};
    const int ready = poll(&waiter, 1, patience_ == 0 ? -1 : static_cast<int>(left));
    if (ready > 0) return kOk;
    if (ready == 0) return kSilent;
    if (errno != EINTR) return kClosed;
  }
}

FrameSocket::Result FrameSocket::Send(std::string_view body) const {
  if (body.size() > kLargestFrame) return kTooLarge;
  const uint32_t prefix = htole32(body.size());
  return SendBoth({reinterpret_cast<const char*>(&prefix), kPrefixSize}, body);
}

FrameSocket::Result FrameSocket::SendLength(size_t size) const {
  const uint32_t prefix = htole32(size);
  return SendPart({reinterpret_cast<const char*>(&prefix), kPrefixSize});
}

FrameSocket::Result FrameSocket::SendPart(std::string_view part) const {
  return SendBoth(part, "");
}

FrameSocket::Result FrameSocket::SendBoth(std::string_view first, std::string_view second) const {
  iovec parts[] = {{const_cast<char*>(first.data()), first.size()},
                   {const_cast<char*>(second.data()), second.size()}};
  const msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
  while (parts[0].iov_len + parts[1].iov_len > 0) {
    // Not blocking: a send that times out after moving some bytes would hide how long it waited.
    const ssize_t count = sendmsg(fd_, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0) {
      if (const Result result = AfterFailure(POLLOUT, NowMilliseconds()); result != kOk)
        return result;
      continue;
    }
    size_t sent = count;
    for (iovec& part : parts) {
      const size_t step = std::min(sent, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + step, part.iov_len - step};
      sent -= step;
    }
  }
  return kOk;
}

bool FrameSocket::Heartbeat(bool send) const {
  pollfd state = {.fd = fd_};
  if (poll(&state, 1, 0) > 0) return false;
  constexpr uint32_t kEmptyFrame = 0;
  if (send) ::send(fd_, &kEmptyFrame, sizeof kEmptyFrame, MSG_DONTWAIT | MSG_NOSIGNAL);
  return true;
}

void FrameSocket::Resize(size_t capacity) {
  auto buffer = std::make_unique_for_overwrite<char[]>(capacity);
  std::copy(buffer_.get() + begin_, buffer_.get() + end_, buffer.get());
  buffer_ = std::move(buffer);
  capacity_ = capacity;
  end_ -= begin_;
  begin_ = 0;
}

FrameSocket::Result FrameSocket::Fill(size_t wanted) {
  if (begin_ == end_) begin_ = end_ = 0;
  // Pages are touched only as bytes arrive, so a length that lies costs nothing.
  if (capacity_ - begin_ < wanted ||
      (end_ == 0 && capacity_ > std::max(wanted, kLargestKeptCapacity))) {
    Resize(std::max(wanted, kFirstCapacity));
  }
  while (end_ - begin_ < wanted) {
    const int64_t since = patience_ == 0 ? 0 : NowMilliseconds();
    const ssize_t count = recv(fd_, buffer_.get() + end_, capacity_ - end_, 0);
    if (count == 0) return kClosed;
    if (count > 0) {
      end_ += count;
    } else if (const Result result = AfterFailure(POLLIN, since); result != kOk) {
      return result;
    }
  }
  return kOk;
}

void FrameSocket::AwaitEagerly() {
  using std::chrono::steady_clock;
  constexpr int kLongestPause = 1024;
  if (begin_ != end_) return;
  if (calls_to_skip_ > 0) {
    --calls_to_skip_;
    return;
  }
  for (const auto end = steady_clock::now() + std::chrono::microseconds(100);
       steady_clock::now() < end;) {
    if (pollfd waiter = {.fd = fd_, .events = POLLIN}; poll(&waiter, 1, 0) == 0) continue;
    pause_ /= 2;
    return;
  }
  calls_to_skip_ = pause_;
  pause_ = std::min(4 * pause_ + 1, kLongestPause);
}

FrameSocket::Result FrameSocket::AwaitFrame(size_t& size) {
  if (const Result result = Fill(kPrefixSize); result != kOk) return result;
  uint32_t prefix = 0;
  std::memcpy(&prefix, buffer_.get() + begin_, kPrefixSize);
  size = le32toh(prefix);
  return kOk;
}

FrameSocket::Result FrameSocket::Receive(std::string_view& body, size_t limit) {
  size_t size = 0;
  if (const Result result = AwaitFrame(size); result != kOk) return result;
  if (size > limit) return kTooLarge;
  if (const Result result = Fill(kPrefixSize + size); result != kOk) return result;
  body = {buffer_.get() + begin_ + kPrefixSize, size};
  begin_ += kPrefixSize + size;
  return kOk;
}

FrameSocket::Result FrameSocket::ReceiveLength(size_t& size) {
  const Result result = AwaitFrame(size);
  if (result == kOk) begin_ += kPrefixSize;
  return result;
}

FrameSocket::Result FrameSocket::ReceivePart(std::string_view& part, size_t most) {
  if (const Result result = Fill(1); result != kOk) return result;
  part = {buffer_.get() + begin_, std::min(most, end_ - begin_)};
  begin_ += part.size();
  return kOk;
}

FrameSocket::Result FrameSocket::Skip() {
  size_t left = 0;
  Result result = ReceiveLength(left);
  for (std::string_view part; result == kOk && left > 0; left -= part.size())
    result = ReceivePart(part, left);
  return result;
}

}  // namespace cujit
