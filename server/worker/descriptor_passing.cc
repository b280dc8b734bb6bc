#include "server/worker/descriptor_passing.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

namespace cujit::worker {
namespace {

struct Packet {
  char byte = 0;
  iovec data = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

}  // namespace

absl::Status SendDescriptor(int socket, int descriptor) {
  Packet packet;
  cmsghdr* header = CMSG_FIRSTHDR(&packet.message);
  header->cmsg_len = CMSG_LEN(sizeof descriptor);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  return sendmsg(socket, &packet.message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1 ? absl::OkStatus()
                                                                            : ErrnoError("sendmsg");
}

UniqueFd ReceiveDescriptor(int socket) {
  Packet packet;
  int descriptor = -1;
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &packet.message, MSG_CMSG_CLOEXEC)) == 1) {
    if (const cmsghdr* header = CMSG_FIRSTHDR(&packet.message))
      std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
  }
  return UniqueFd(descriptor);
}

}  // namespace cujit::worker
