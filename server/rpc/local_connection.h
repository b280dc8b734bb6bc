#ifndef CUJIT_SERVER_RPC_LOCAL_CONNECTION_H_
#define CUJIT_SERVER_RPC_LOCAL_CONNECTION_H_

#include <atomic>

#include "cujit/v1/local.pb.h"
#include "proto/frame_socket.h"
#include "server/api/daemon.h"
#include "server/rpc/client_limits.h"
#include "server/rpc/listener.h"

namespace cujit::rpc {

// One client of the local socket: proto/cujit/v1/local.proto gives the rules. A job may outlive the
// request whose files it reads, so it shares ownership of this.
class LocalConnection : public std::enable_shared_from_this<LocalConnection> {
 public:
  LocalConnection(AcceptedSocket client, api::Daemon& daemon, const ClientLimits& limits);

  // Answers calls until the connection ends.
  void Serve();
  // Instead of Serve: the answer to the first call, whatever that is.
  void Refuse(const absl::Status& status);

  // The rest are for any thread.
  // During a call: cancels it if the client has gone, and otherwise shows that the daemon lives.
  void SendHeartbeat();
  void Close(bool even_in_a_call);

 private:
  class OneCall;

  absl::Status Answer(size_t size, v1::LocalResponse& response);
  absl::Status Dispatch(const std::shared_ptr<v1::LocalRequest>& request, uint64_t number,
                        api::Call call, v1::LocalResponse& response);
  // As in api::Stream.
  absl::Status Transfer(uint64_t call_number, const v1::LocalResponse* send,
                        v1::LocalRequest* receive);
  absl::Status Receive(v1::LocalRequest& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // False if the connection is of no more use.
  bool Finish(const absl::Status& status, const v1::LocalResponse& response);

  const AcceptedSocket client_;
  api::Daemon& daemon_;
  const ClientLimits limits_;
  std::stop_source stop_;
  std::atomic<bool> in_call_ = false;
  // Only the holder of `mutex_` uses it, except that the serving thread awaits a call without.
  FrameSocket frames_;

  Mutex mutex_;
  uint64_t call_number_ ABSL_GUARDED_BY(mutex_) = 0;
  // The call that the last heartbeat found. A call gets heartbeats from the second that finds it.
  std::optional<uint64_t> last_call_found_ ABSL_GUARDED_BY(mutex_);
  // The client's next frame may not be the start of a call: part of one is unread, or it will go
  // on with a lease or an upload.
  bool out_of_step_ ABSL_GUARDED_BY(mutex_) = false;
  bool holds_lease_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_LOCAL_CONNECTION_H_
