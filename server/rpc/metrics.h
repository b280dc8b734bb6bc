#ifndef CUJIT_SERVER_RPC_METRICS_H_
#define CUJIT_SERVER_RPC_METRICS_H_

#include <memory>

#include "server/api/daemon.h"

namespace cujit::rpc {

// Prometheus metrics over HTTP, at /metrics.
class Metrics {
 public:
  static std::unique_ptr<Metrics> Create();
  virtual ~Metrics() = default;

  // Thread-safe.
  virtual void Observe(const api::Answered& answered) = 0;

  // Serves on HOST:PORT until Close, which must precede the daemon's end. Gives the port.
  virtual absl::StatusOr<int> Listen(const std::string& address, api::Daemon& daemon) = 0;
  virtual void Close() = 0;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_METRICS_H_
