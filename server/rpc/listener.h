#ifndef CUJIT_SERVER_RPC_LISTENER_H_
#define CUJIT_SERVER_RPC_LISTENER_H_

#include <atomic>
#include <functional>
#include <thread>

#include "base/files.h"
#include "server/api/call.h"

namespace cujit::rpc {

// A connection, and who made it.
struct AcceptedSocket {
  UniqueFd socket;
  api::Peer peer;
  pid_t pid = 0;
};

// Accepts connections on a unix socket, on a thread of its own, until it is destroyed. gRPC could
// do that, but would not say who is calling.
class Listener {
 public:
  using OnAccept = std::function<void(AcceptedSocket, const Listener&)>;

  // Whatever is at `path` is replaced, so the caller must hold the folder's lock. Only the daemon's
  // user can connect, and `group` if there is one.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& path,
                                                        std::optional<gid_t> group,
                                                        OnAccept on_accept);
  ~Listener();

  const std::string& path() const { return path_; }
  // Whether the path still leads to this socket.
  bool IsReachable() const { return stamp_.IsSameFile(FileStamp::Of(path_)); }
  // Removes the path, if it does.
  void Withdraw() const;

 private:
  Listener() = default;
  void Accept(const OnAccept& on_accept);

  std::string path_;
  FileStamp stamp_;
  UniqueFd socket_;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_LISTENER_H_
