#include "tests/support/stream.h"

#include "absl/log/check.h"
#include "base/status.h"
#include "google/protobuf/text_format.h"

namespace cujit::testing {
namespace {

v1::CompileWithFilesRequest OpeningOf(const v1::CompileRequest& request) {
  v1::CompileWithFilesRequest opening;
  *opening.mutable_compile() = request;
  return opening;
}

}  // namespace

v1::CompileWithFilesRequest Opening(const std::string& text) {
  v1::CompileWithFilesRequest message;
  CHECK(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

Stream::Stream(const std::string& socket, const v1::CompileRequest& request, Files files)
    : Stream(socket, OpeningOf(request), std::move(files)) {}

bool Stream::AwaitQuestion() {
  if (!received_) received_ = call_->Receive();
  return received_->ok() && (*received_)->has_query();
}

Stream::Message Stream::Next() {
  for (; AwaitQuestion(); received_.reset()) {
    v1::CompileWithFilesRequest answer;
    for (const std::string& path : (*received_)->query().paths()) {
      v1::File& file = *answer.mutable_files()->add_files();
      const auto found = files_.find(path);
      file.set_type(found == files_.end() ? v1::FILE_TYPE_ABSENT : v1::FILE_TYPE_REGULAR);
      if (found != files_.end()) file.set_data(found->second);
    }
    call_->Send(answer);
  }
  return *std::exchange(received_, std::nullopt);
}

absl::StatusOr<v1::CompileResponse> Stream::Finish() {
  CUJIT_ASSIGN_OR_RETURN(const v1::CompileWithFilesResponse last, Next());
  return last.result();
}

void Stream::HandIn(const std::string& text) { call_->Send(Opening("hand_in {" + text + "}")); }

}  // namespace cujit::testing
