#include "tests/bench/grpc_echo.h"

#include <grpcpp/server_builder.h>
#include <unistd.h>

#include "absl/log/check.h"
#include "base/files.h"
#include "cujit/v1/services.grpc.pb.h"

namespace cujit::bench {

namespace {

using Stream = grpc::ServerBidiReactor<v1::CompileWithFilesRequest, v1::CompileWithFilesResponse>;

class EchoStream : public Stream {
 public:
  explicit EchoStream(const v1::CompileResponse& reply) {
    *outgoing_.mutable_result() = reply;
    StartRead(&incoming_);
  }

 private:
  void OnReadDone(bool /*ok*/) override { StartWriteAndFinish(&outgoing_, {}, grpc::Status::OK); }
  void OnDone() override { delete this; }

  v1::CompileWithFilesRequest incoming_;
  v1::CompileWithFilesResponse outgoing_;
};

struct Echo : v1::CompilerService::CallbackService {
  grpc::ServerUnaryReactor* Compile(grpc::CallbackServerContext* context,
                                    const v1::CompileRequest* /*request*/,
                                    v1::CompileResponse* response) override {
    *response = reply;
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }
  Stream* CompileWithFiles(grpc::CallbackServerContext* /*context*/) override {
    return new EchoStream(reply);
  }

  v1::CompileResponse reply;
};

}  // namespace

void ServeEcho(const std::string& socket) {
  Echo echo;
  CHECK(echo.reply.ParseFromString(*ReadAll(STDIN_FILENO, "the reply")));
  grpc::ServerBuilder()
      .AddListeningPort("unix:" + socket, grpc::InsecureServerCredentials())
      .RegisterService(&echo)
      .BuildAndStart()
      ->Wait();
}

}  // namespace cujit::bench
