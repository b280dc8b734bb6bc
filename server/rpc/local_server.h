#ifndef CUJIT_SERVER_RPC_LOCAL_SERVER_H_
#define CUJIT_SERVER_RPC_LOCAL_SERVER_H_

#include "absl/container/flat_hash_set.h"
#include "base/thread_pool.h"
#include "server/rpc/local_connection.h"

namespace cujit::rpc {

// Serves the API on the local socket, with a thread for each connection. Thread-safe.
class LocalServer {
 public:
  LocalServer(api::Daemon& daemon, const ClientLimits& limits);

  void Add(AcceptedSocket client);

  // A program that is connected may compile again at any time, so the daemon is not idle.
  bool HasClients();

  // Closes each connection when its call has ended, or else at the deadline. Must precede the end.
  void Drain(absl::Time deadline);

 private:
  void SendHeartbeats(const std::stop_token& stop);

  api::Daemon& daemon_;
  const ClientLimits limits_;

  Mutex mutex_;
  CondVar changed_;
  absl::flat_hash_set<std::shared_ptr<LocalConnection>> connections_ ABSL_GUARDED_BY(mutex_);
  ThreadPool threads_;
  std::jthread heartbeats_;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_LOCAL_SERVER_H_
