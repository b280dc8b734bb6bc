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

// Above this, merely reading a request would hold up other calls.
inline constexpr size_t kLargestRequestOnTheSpot = 1 << 20;

grpc::Status ToGrpc(const absl::Status& status);

template <typename Request, typename Response>
using EngineMethod = absl::StatusOr<Response> (engine::Engine::*)(const Request&,
                                                                  const engine::Call&);

class UnaryReactor : public grpc::ServerUnaryReactor {
 public:
  // The reactor deletes itself.
  template <typename Request, typename Response>
  static UnaryReactor* Start(engine::Engine& engine, Dispatcher& dispatcher,
                             EngineMethod<Request, Response> method, const Request* request,
                             Response* response) {
    const auto call = [&engine, method, request, response](const engine::Call& how) {
      absl::StatusOr<Response> reply = (engine.*method)(*request, how);
      if (reply.ok()) *response = *std::move(reply);
      return reply.status();
    };
    auto* reactor = new UnaryReactor;
    dispatcher.NoteActivity();
    absl::Status status = request->ByteSizeLong() > kLargestRequestOnTheSpot
                              ? WouldBlock()
                              : call({.may_wait = false});
    if (IsWouldBlock(status)) {
      status = dispatcher.Run(
          [reactor, call] { reactor->Finish(ToGrpc(call({.stop = reactor->stop_.get_token()}))); });
      if (status.ok()) return reactor;
    }
    reactor->Finish(ToGrpc(status));
    return reactor;
  }

 private:
  void OnCancel() override { stop_.request_stop(); }
  void OnDone() override { delete this; }

  std::stop_source stop_;
};

using FilesReactor =
    grpc::ServerBidiReactor<v1::CompileWithFilesRequest, v1::CompileWithFilesResponse>;

// Serves one CompileWithFiles call. The reactor deletes itself.
FilesReactor* StartCompileWithFiles(engine::Engine& engine, Dispatcher& dispatcher);

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_REACTORS_H_
