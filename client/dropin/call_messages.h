#ifndef CUJIT_CLIENT_DROPIN_CALL_MESSAGES_H_
#define CUJIT_CLIENT_DROPIN_CALL_MESSAGES_H_

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "client/dropin/messages.h"

// The messages of proto/cujit/v1/calls.proto, which says what their fields mean. messages_test
// holds them to the generated code.
namespace cujit::dropin {

struct LibraryCall {
  enum Function { kAdd = 1, kAddLazily, kVerify, kFinish };

  Function function;
  uint32_t input_type = 0;
  std::optional<std::string> name;
  std::string data;
  std::vector<std::string> options;
};

struct LibraryOutput {
  std::string name;
  uint64_t size = 0;
  std::string data;
};

struct LibraryState {
  int result_code = 0;
  std::vector<LibraryOutput> outputs;
};

// A LookUpResult.
struct CallsReply {
  bool in_doubt = false;
  std::optional<LibraryState> state;
  std::optional<LibraryState> finished;
  Provenance provenance;
};

std::string EncodeCalls(std::string_view tool, const std::vector<std::string>& options,
                        const std::deque<LibraryCall>& calls, const Context& context);
// A damaged one is in doubt.
CallsReply DecodeCallsReply(std::string_view reply);

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_CALL_MESSAGES_H_
