#include "tests/support/stream.h"

#include <grpcpp/create_channel.h>

#include "cujit/v1/services.grpc.pb.h"
#include "proto/folder.h"

namespace cujit::testing {

struct Stream::State {
  std::map<std::string, std::string> files;
  SocketAlias alias;
  std::unique_ptr<v1::CompilerService::Stub> stub;
  grpc::ClientContext context;
  std::unique_ptr<
      grpc::ClientReaderWriter<v1::CompileWithFilesRequest, v1::CompileWithFilesResponse>>
      call;
  v1::CompileWithFilesResponse message;
  bool unanswered = false;
};

Stream::Stream(const std::string& socket, const v1::CompileRequest& request,
               std::map<std::string, std::string> files)
    : state_(new State{std::move(files), *SocketAlias::For(socket)}) {
  state_->stub = v1::CompilerService::NewStub(
      grpc::CreateChannel("unix:" + state_->alias.name(), grpc::InsecureChannelCredentials()));
  state_->call = state_->stub->CompileWithFiles(&state_->context);
  v1::CompileWithFilesRequest opening;
  *opening.mutable_compile() = request;
  state_->call->Write(opening);
}

Stream::~Stream() { state_->context.TryCancel(); }

bool Stream::AwaitQuestion() {
  State& s = *state_;
  if (!s.unanswered && !s.message.has_result())
    s.unanswered = s.call->Read(&s.message) && s.message.has_query();
  return s.unanswered;
}

absl::StatusOr<v1::CompileResponse> Stream::Finish() {
  State& s = *state_;
  while (AwaitQuestion()) {
    v1::CompileWithFilesRequest answer;
    for (const std::string& path : s.message.query().paths()) {
      v1::File& file = *answer.mutable_files()->add_files();
      const auto found = s.files.find(path);
      file.set_type(found == s.files.end() ? v1::FILE_TYPE_ABSENT : v1::FILE_TYPE_REGULAR);
      if (found != s.files.end()) file.set_data(found->second);
    }
    s.call->Write(answer);
    s.unanswered = false;
  }
  const grpc::Status status = s.call->Finish();
  if (status.ok()) return s.message.result();
  return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
}

}  // namespace cujit::testing
