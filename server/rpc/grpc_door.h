#ifndef CUJIT_SERVER_RPC_GRPC_DOOR_H_
#define CUJIT_SERVER_RPC_GRPC_DOOR_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "server/engine/engine.h"

namespace cujit::rpc {

// Serves the engine over gRPC on a unix socket, with health checks and reflection.
class GrpcDoor {
 public:
  struct Options {
    // Whatever is there is replaced, so the caller must hold the folder's lock.
    std::string socket_path;
    uint64_t max_message_bytes = 0;
    uint32_t max_requests = 0;
    // Called, on a thread of gRPC's, when a client asks the daemon to stop.
    std::function<void()> on_stop;
  };

  // The engine must outlive the door.
  static absl::StatusOr<std::unique_ptr<GrpcDoor>> Open(engine::Engine& engine,
                                                        const Options& options);
  virtual ~GrpcDoor() = default;

  virtual absl::Duration IdleFor() const = 0;

  // Takes no more calls, and waits for those in hand. After `limit` it cancels them.
  virtual void Drain(absl::Duration limit) = 0;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_GRPC_DOOR_H_
