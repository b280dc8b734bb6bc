#include "tests/support/raw_call.h"

#include <fcntl.h>
#include <grpcpp/create_channel_posix.h>

#include "absl/log/check.h"
#include "base/status.h"
#include "client/common/system.h"
#include "cujit/v1/local.pb.h"
#include "cujit/v1/services.grpc.pb.h"
#include "proto/framing.h"

namespace cujit::testing {
namespace {

class LocalCall : public RawCall {
 public:
  explicit LocalCall(UniqueFd socket) : socket_(std::move(socket)), frames_(socket_.get()) {}

  void Send(const v1::CompileWithFilesRequest& message) override {
    v1::LocalRequest request;
    *request.mutable_compile_with_files() = message;
    SendMessage(frames_, request).IgnoreError();  // Receive says why.
  }

  absl::StatusOr<v1::CompileWithFilesResponse> Receive() override {
    v1::LocalResponse response;
    while (response.method_case() == v1::LocalResponse::METHOD_NOT_SET)
      CUJIT_RETURN_IF_ERROR(ReceiveMessage(frames_, response));
    if (!response.has_failure()) return response.compile_with_files();
    return absl::Status(static_cast<absl::StatusCode>(response.failure().code()),
                        response.failure().message());
  }

 private:
  const UniqueFd socket_;
  FrameSocket frames_;
};

class GrpcCall : public RawCall {
 public:
  explicit GrpcCall(UniqueFd socket) {
    CHECK_EQ(fcntl(socket.get(), F_SETFL, O_NONBLOCK), 0);
    stub_ = v1::CompilerService::NewStub(
        grpc::CreateInsecureChannelFromFd("localhost", socket.Release()));
    stream_ = stub_->CompileWithFiles(&context_);
  }
  ~GrpcCall() override { context_.TryCancel(); }

  void Send(const v1::CompileWithFilesRequest& message) override { stream_->Write(message); }

  absl::StatusOr<v1::CompileWithFilesResponse> Receive() override {
    if (v1::CompileWithFilesResponse message; stream_->Read(&message)) return message;
    const grpc::Status status = stream_->Finish();
    if (status.ok()) return absl::OutOfRangeError("the call has had its last message");
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  }

 private:
  std::unique_ptr<v1::CompilerService::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<
      grpc::ClientReaderWriter<v1::CompileWithFilesRequest, v1::CompileWithFilesResponse>>
      stream_;
};

}  // namespace

std::unique_ptr<RawCall> RawCall::Open(const std::string& socket,
                                       const v1::CompileWithFilesRequest& opening) {
  ucred daemon{};
  UniqueFd connection = common::ConnectTo(socket, daemon);
  CHECK(connection.valid()) << "cannot connect to " << socket;
  std::unique_ptr<RawCall> call;
  if (socket.ends_with("/local.sock")) {
    call = std::make_unique<LocalCall>(std::move(connection));
  } else {
    call = std::make_unique<GrpcCall>(std::move(connection));
  }
  call->Send(opening);
  return call;
}

}  // namespace cujit::testing
