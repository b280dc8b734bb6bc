#ifndef CUJIT_CLIENT_CPP_DAEMON_LINK_H_
#define CUJIT_CLIENT_CPP_DAEMON_LINK_H_

#include <sys/types.h>

#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "base/files.h"

namespace cujit {

// Who is at the other end. Over a network, nobody we know.
struct Peer {
  pid_t pid = 0;
  bool same_user = false;
  // Whether a path means the same to it as to us.
  bool same_mounts = false;
};

// A connected socket to a local daemon.
struct DaemonLink {
  UniqueFd socket;
  Peer peer;
};

// UNAVAILABLE if nothing listens there.
absl::StatusOr<DaemonLink> LinkToSocket(const std::string& path);

// See ClientOptions.
struct FolderLinkOptions {
  std::string dir;
  bool start = true;
  std::string program;
  absl::Time deadline = absl::InfiniteFuture();
  std::stop_token stop;
};

// However many clients do this at once, one daemon is started. PERMISSION_DENIED if the daemon
// there is another user's: only an address says that such a one is wanted.
absl::StatusOr<DaemonLink> LinkToFolder(const FolderLinkOptions& options);

// Returns at once if the peer is not a process we can see.
absl::Status AwaitExit(const Peer& peer, absl::Time deadline);

}  // namespace cujit

#endif  // CUJIT_CLIENT_CPP_DAEMON_LINK_H_
