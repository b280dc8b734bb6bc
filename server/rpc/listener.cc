#include "server/rpc/listener.h"

#include <sys/socket.h>

#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/daemon_folder.h"
#include "base/process.h"
#include "base/status.h"

namespace cujit::rpc {

namespace {

// In a user namespace, all the users that it does not map are shown with one ID. That ID names
// nobody in particular, so it gets no user. Empty where every user is mapped.
std::string IdOfUnmappedUsers() {
  const absl::StatusOr<std::string> map = ReadFile("/proc/self/uid_map");
  if (!map.ok() || absl::StrContains(*map, " 4294967295\n")) return "";
  return std::string(
      absl::StripAsciiWhitespace(ReadFile("/proc/sys/kernel/overflowuid").value_or("65534")));
}

}  // namespace

// It listens under another name, which is renamed once its mode is set. So no client finds a socket
// that is not ready.
absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::string& path,
                                                         std::optional<gid_t> group,
                                                         OnAccept on_accept) {
  const std::string first_name = path + ".new";
  unlink(first_name.c_str());
  std::unique_ptr<Listener> listener(new Listener);
  CUJIT_ASSIGN_OR_RETURN(listener->socket_, ListenAt(first_name));
  if ((group && chown(first_name.c_str(), -1, *group) != 0) ||
      chmod(first_name.c_str(), group ? 0660 : 0600) != 0 ||
      rename(first_name.c_str(), path.c_str()) != 0) {
    return ErrnoError("cannot listen on " + path);
  }
  listener->path_ = path;
  listener->stamp_ = FileStamp::Of(path);
  listener->thread_ = std::thread(&Listener::Accept, listener.get(), std::move(on_accept));
  return listener;
}

void Listener::Withdraw() const {
  if (IsReachable()) unlink(path_.c_str());
}

Listener::~Listener() {
  if (!thread_.joinable()) return;
  Withdraw();
  closing_ = true;
  shutdown(socket_.get(), SHUT_RDWR);
  thread_.join();
}

void Listener::Accept(const OnAccept& on_accept) {
  const std::string unmapped = IdOfUnmappedUsers();
  while (!closing_) {
    UniqueFd socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    ucred caller{};
    socklen_t size = sizeof caller;
    if (!socket.valid() || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0) {
      if (!closing_) absl::SleepFor(absl::Milliseconds(10));  // Out of descriptors, for now.
      continue;
    }
    const bool owner = caller.uid == geteuid();
    const std::string id = absl::StrCat(caller.uid);
    on_accept({std::move(socket),
               {owner ? api::Peer::kOwner : api::Peer::kUser, id == unmapped ? "" : "uid:" + id,
                caller.uid, owner && SharesOurMounts(caller.pid)},
               caller.pid},
              *this);
  }
}

}  // namespace cujit::rpc
