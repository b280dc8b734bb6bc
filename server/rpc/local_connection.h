#ifndef CUJIT_SERVER_RPC_LOCAL_CONNECTION_H_
#define CUJIT_SERVER_RPC_LOCAL_CONNECTION_H_

#include <atomic>
#include <mutex>

#include "cujit/v1/local.pb.h"
#include "proto/frame_socket.h"
#include "server/engine/engine.h"
#include "server/rpc/dispatcher.h"
#include "server/rpc/listener.h"

namespace cujit::rpc {

// What both doors allow a client.
struct DoorLimits {
  uint64_t max_message_bytes = 0;
  uint32_t max_connections = 0;
  // How long it may keep the daemon waiting in the middle of a call.
  absl::Duration client_timeout;
};

// One client of the local socket: proto/cujit/v1/local.proto gives the rules. A job may outlive the
// request whose files it reads, so it shares ownership of this.
class LocalConnection : public std::enable_shared_from_this<LocalConnection> {
 public:
  LocalConnection(Visitor visitor, engine::Engine& engine, Dispatcher& dispatcher,
                  const DoorLimits& limits);

  // Answers calls until the connection ends.
  void Serve();
  // Instead of Serve: the answer to the first call, whatever that is.
  void Refuse(const absl::Status& status);

  // The rest are for any thread.
  // If a call waits: cancels it if the client has gone, and otherwise shows that the daemon lives.
  void Pulse();
  void Close(bool even_in_a_call);

 private:
  absl::Status Answer(size_t size, v1::LocalResponse& response);
  absl::Status Dispatch(const v1::LocalRequest& request, const engine::Call& call,
                        v1::LocalResponse& response);
  absl::StatusOr<v1::FileAnswer> Ask(uint64_t call_number, const v1::FileQuery& query);
  absl::Status Receive(v1::LocalRequest& request);
  // False if the connection is of no more use.
  bool Finish(const absl::Status& status, const v1::LocalResponse& response);

  const Visitor visitor_;
  engine::Engine& engine_;
  Dispatcher& dispatcher_;
  const DoorLimits limits_;
  std::stop_source stop_;
  std::atomic<bool> in_call_ = false;

  // Between calls, the serving thread reads without it.
  std::mutex mutex_;
  FrameSocket frames_;
  uint64_t call_number_ = 0;
  bool waiting_ = false;
  bool out_of_step_ = false;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_LOCAL_CONNECTION_H_
