#ifndef CUJIT_SERVER_RPC_LOCAL_DOOR_H_
#define CUJIT_SERVER_RPC_LOCAL_DOOR_H_

#include <condition_variable>

#include "absl/container/flat_hash_set.h"
#include "server/rpc/local_connection.h"

namespace cujit::rpc {

// Serves the engine on the local socket, with a thread for each connection. Thread-safe.
class LocalDoor {
 public:
  LocalDoor(engine::Engine& engine, Dispatcher& dispatcher, const DoorLimits& limits);

  void Welcome(Visitor visitor);

  // A program that is connected may compile again at any time, so the daemon is not idle.
  bool HasClients();

  // Closes each connection when its call has ended, or else at the deadline. Must precede the end.
  void Drain(absl::Time deadline);

 private:
  void Pulse(const std::stop_token& stop);

  engine::Engine& engine_;
  Dispatcher& dispatcher_;
  const DoorLimits limits_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  absl::flat_hash_set<std::shared_ptr<LocalConnection>> connections_;
  ThreadPool threads_;
  std::jthread pulse_;
};

// What a door says to a client for whom it has no room.
absl::Status TooManyConnections(uint32_t limit);

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_LOCAL_DOOR_H_
