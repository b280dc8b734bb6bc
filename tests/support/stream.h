#ifndef CUJIT_TESTS_SUPPORT_STREAM_H_
#define CUJIT_TESTS_SUPPORT_STREAM_H_

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cujit/v1/compile.pb.h"

namespace cujit::testing {

// A CompileWithFiles call that the test steps through. While a question is unanswered, its job
// stands still.
class Stream {
 public:
  // `files` is the client's disk, by the paths that the daemon asks for.
  Stream(const std::string& socket, const v1::CompileRequest& request,
         std::map<std::string, std::string> files);
  // Hangs up.
  ~Stream();

  // Waits for the daemon's next message, and says whether that is a question.
  bool AwaitQuestion();
  // Answers every question.
  absl::StatusOr<v1::CompileResponse> Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_STREAM_H_
