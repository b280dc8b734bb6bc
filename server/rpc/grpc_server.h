#ifndef CUJIT_SERVER_RPC_GRPC_SERVER_H_
#define CUJIT_SERVER_RPC_GRPC_SERVER_H_

#include <memory>

#include "server/api/daemon.h"
#include "server/rpc/client_limits.h"
#include "server/rpc/listener.h"
#include "server/rpc/network.h"

namespace cujit::rpc {

// Serves the API over gRPC, with health checks and reflection.
class GrpcServer {
 public:
  // Listens on the network, if that has an address. gRPC buffers about `max_buffered_bytes`.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Open(api::Daemon& daemon,
                                                          const ClientLimits& limits,
                                                          uint64_t max_buffered_bytes,
                                                          const Network& network);
  virtual ~GrpcServer() = default;

  // For one thread at a time.
  virtual void Add(AcceptedSocket client) = 0;

  // The TCP port it listens on, or 0.
  virtual int port() const = 0;

  // Takes no more calls, and waits for those in hand. At the deadline it cancels them.
  virtual void Drain(absl::Time deadline) = 0;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_GRPC_SERVER_H_
