#ifndef CUJIT_SERVER_RPC_REACTORS_H_
#define CUJIT_SERVER_RPC_REACTORS_H_

#include <grpcpp/support/server_callback.h>

#include <stop_token>

#include "cujit/v1/compile.pb.h"
#include "server/engine/engine.h"
#include "server/rpc/dispatcher.h"

namespace cujit::rpc {

// gRPC's callbacks must not block, and the engine's methods do. These reactors try a call on the
// spot, where a hit in memory ends, and otherwise hand it to the dispatcher.

// What the calls of one server share.
struct Desk {
  using Identify = std::function<absl::StatusOr<engine::Peer>(const grpc::CallbackServerContext&)>;

  // A call that may not wait, or why the caller is turned away.
  absl::StatusOr<engine::Call> Receive(const grpc::CallbackServerContext& context,
                                       std::stop_token stop) const;

  engine::Engine& engine;
  Dispatcher& dispatcher;
  Identify identify;
  absl::Duration client_timeout;
};

grpc::Status ToGrpc(const absl::Status& status);

template <typename Request, typename Response>
using EngineMethod = absl::StatusOr<Response> (engine::Engine::*)(const Request&,
                                                                  const engine::Call&);

class UnaryReactor : public grpc::ServerUnaryReactor {
 public:
  // The reactor deletes itself.
  template <typename Request, typename Response>
  static UnaryReactor* Start(const Desk& desk, grpc::CallbackServerContext& context,
                             EngineMethod<Request, Response> method, const Request* request,
                             Response* response) {
    auto* reactor = new UnaryReactor;
    reactor->Serve(desk, context, request->ByteSizeLong(),
                   [&desk, method, request, response](const engine::Call& call) {
                     absl::StatusOr<Response> reply = (desk.engine.*method)(*request, call);
                     if (reply.ok()) *response = std::move(*reply);
                     return reply.status();
                   });
    return reactor;
  }

 private:
  void Serve(const Desk& desk, const grpc::CallbackServerContext& context, size_t size,
             std::function<absl::Status(const engine::Call&)> answer);
  void OnCancel() override { stop_.request_stop(); }
  void OnDone() override { delete this; }

  std::stop_source stop_;
};

using FilesReactor =
    grpc::ServerBidiReactor<v1::CompileWithFilesRequest, v1::CompileWithFilesResponse>;

// Serves one CompileWithFiles call. The reactor deletes itself.
FilesReactor* StartCompileWithFiles(const Desk& desk, const grpc::CallbackServerContext& context);

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_REACTORS_H_
