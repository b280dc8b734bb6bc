#ifndef CUJIT_TESTS_SUPPORT_STREAM_H_
#define CUJIT_TESTS_SUPPORT_STREAM_H_

#include <map>
#include <optional>
#include <string>

#include "tests/support/raw_call.h"

namespace cujit::testing {

// A CompileWithFiles call that the test steps through. While a question is unanswered, its job
// stands still. It hangs up when it is destroyed.
class Stream {
 public:
  using Message = absl::StatusOr<v1::CompileWithFilesResponse>;
  // The client's disk, by the paths that the daemon asks for.
  using Files = std::map<std::string, std::string>;

  // `socket` is as for RawCall.
  Stream(const std::string& socket, const v1::CompileRequest& request, Files files);
  Stream(const std::string& socket, const v1::CompileWithFilesRequest& opening, Files files = {})
      : files_(std::move(files)), call_(RawCall::Open(socket, opening)) {}

  // Waits for the daemon's next message, and says whether that is a question.
  bool AwaitQuestion();
  // Answers every question, and gives the first message that is none.
  Message Next();
  absl::StatusOr<v1::CompileResponse> Finish();

  // Sends the `hand_in` that has this text format.
  void HandIn(const std::string& text);
  RawCall& call() { return *call_; }

 private:
  Files files_;
  std::unique_ptr<RawCall> call_;
  std::optional<Message> received_;
};

// An opening message, from its text format.
v1::CompileWithFilesRequest Opening(const std::string& text);

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_STREAM_H_
