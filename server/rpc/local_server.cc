#include "server/rpc/local_server.h"

namespace cujit::rpc {
namespace {

constexpr std::chrono::milliseconds kHeartbeatPeriod{200};

}  // namespace

LocalServer::LocalServer(api::Daemon& daemon, const ClientLimits& limits)
    : daemon_(daemon),
      limits_(limits),
      threads_(limits.max_connections),
      heartbeats_([this](const std::stop_token& stop) { SendHeartbeats(stop); }) {}

void LocalServer::Add(AcceptedSocket client) {
  const auto connection = std::make_shared<LocalConnection>(std::move(client), daemon_, limits_);
  const auto serve = [this, connection] {
    connection->Serve();
    daemon_.admission.NoteActivity();
    const MutexLock lock(mutex_);
    connections_.erase(connection);
    changed_.notify_all();
  };
  const MutexLock lock(mutex_);
  if (connections_.size() >= limits_.max_connections || !threads_.Run(serve))
    return connection->Refuse(TooManyConnections(limits_.max_connections));
  connections_.insert(connection);
  if (connections_.size() == 1) changed_.notify_all();
}

bool LocalServer::HasClients() {
  const MutexLock lock(mutex_);
  return !connections_.empty();
}

void LocalServer::SendHeartbeats(const std::stop_token& stop) {
  const MutexLock lock(mutex_);
  while (changed_.wait(mutex_, stop, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return !connections_.empty();
  }) && !stop.stop_requested()) {
    changed_.wait_for(mutex_, stop, kHeartbeatPeriod, [] { return false; });
    for (const std::shared_ptr<LocalConnection>& connection : connections_)
      connection->SendHeartbeat();
  }
}

void LocalServer::Drain(absl::Time deadline) {
  const MutexLock lock(mutex_);
  while (!connections_.empty()) {
    for (const std::shared_ptr<LocalConnection>& connection : connections_)
      connection->Close(/*even_in_a_call=*/absl::Now() >= deadline);
    changed_.wait_for(mutex_, std::chrono::milliseconds(10));
  }
}

}  // namespace cujit::rpc
