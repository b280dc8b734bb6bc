#ifndef CUJIT_SERVER_SERVICE_H_
#define CUJIT_SERVER_SERVICE_H_

#include <memory>

#include "base/daemon_folder.h"
#include "cache/shared/fleet.h"
#include "server/flags.h"
#include "server/rpc/grpc_server.h"
#include "server/rpc/local_server.h"
#include "server/rpc/metrics.h"

namespace cujit {

// The daemon and its servers, put together as the flags say.
class Service {
 public:
  // The caller must hold the folder's lock. A mistake in the flags is INVALID_ARGUMENT.
  static absl::StatusOr<std::unique_ptr<Service>> Start(const DaemonFlags& flags,
                                                        const DaemonFolder& folder,
                                                        std::function<void()> on_stop);

  // Takes no more calls, and waits for those in hand, at most for the flags' drain time.
  ~Service();

  // Where it listens, for the log.
  const std::string& addresses() const { return addresses_; }
  // How long it has had no call, and whether a program is still connected.
  absl::Duration IdleFor() const { return daemon_->admission.IdleFor(); }
  bool HasClients() { return local_server_->HasClients(); }
  void Trim() { daemon_->Trim(); }

  // The path of a file without which clients cannot reach it, or would start a second daemon, or
  // it cannot start a worker. Empty while they are all as they were.
  std::string WhatHasGone() const;
  // Makes the end quick, since clients are waiting for a successor.
  void MakeWay() { drain_timeout_ = std::min(drain_timeout_, absl::Seconds(1)); }

 private:
  explicit Service(const DaemonFlags& flags) : drain_timeout_(flags.drain_timeout) {}
  absl::Status StartServers(const DaemonFlags& flags, const DaemonFolder& folder,
                            const rpc::Network& network);

  bool InstallHasGone() const;
  absl::Status Listen(const std::string& path, std::optional<gid_t> group,
                      std::function<void(rpc::AcceptedSocket)> serve);

  absl::Duration drain_timeout_;
  std::string lock_path_;
  FileStamp lock_;
  // Unset unless the daemon is an automatic one.
  std::optional<FileStamp> worker_program_;
  std::string addresses_;
  std::unique_ptr<cache::Fleet> fleet_;
  std::unique_ptr<rpc::Metrics> metrics_;
  std::unique_ptr<api::Daemon> daemon_;
  std::unique_ptr<rpc::GrpcServer> grpc_server_;
  std::unique_ptr<rpc::LocalServer> local_server_;
  std::vector<std::unique_ptr<rpc::Listener>> listeners_;
};

}  // namespace cujit

#endif  // CUJIT_SERVER_SERVICE_H_
