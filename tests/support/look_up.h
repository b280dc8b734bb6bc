// For tests of an action that only its caller can run.

#ifndef CUJIT_TESTS_SUPPORT_LOOK_UP_H_
#define CUJIT_TESTS_SUPPORT_LOOK_UP_H_

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tests/support/stream.h"

namespace cujit::testing {

// `more` is the text format of further fields of the opening message.
inline v1::CompileWithFilesRequest LookUpOf(const std::string& input,
                                            const std::string& more = "") {
  return Opening(absl::StrCat("look_up { action { tool: 'demo' tool_build: '1' arguments: '-x' ",
                              "inputs { name: 'in' data: '", input, "' } } } ", more));
}

// The text of a hand-in with one output.
inline std::string OutcomeOf(const std::string& output) {
  return absl::StrCat("outcome { outputs { name: 'out' data: '", output, "' } }");
}

// What the daemon says next, in short: "lease", "hit: OUTPUT", "joined: OUTPUT", "miss: OUTPUT", or
// its status.
inline std::string NextOf(Stream& stream) {
  const Stream::Message message = stream.Next();
  if (!message.ok()) return message.status().ToString();
  if (message->has_lease()) return "lease";
  const v1::LookUpResult& result = message->looked_up();
  const std::string source = v1::CacheOutcome_Name(result.cache());
  const v1::Outcome& outcome = result.outcome();
  return absl::StrCat(
      absl::AsciiStrToLower(source.substr(source.rfind('_') + 1)), ": ",
      outcome.outputs().empty() ? outcome.error() : std::string(outcome.outputs(0).data()));
}

// On a miss it hands in `output`. Gives what NextOf does.
inline std::string HandInOnAMiss(Stream stream, const std::string& output) {
  std::string first = NextOf(stream);
  if (first != "lease") return first;
  stream.HandIn(OutcomeOf(output));
  return NextOf(stream);
}

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_LOOK_UP_H_
