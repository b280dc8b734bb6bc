#include "server/tools/cuda/calls.h"

#include "base/bytes.h"
#include "proto/places.h"

namespace cujit::tools::cuda {
namespace {

constexpr std::string_view kCall = "call";

}  // namespace

// The property of the same index has all of a call but its data.
v1::Action ActionOfCalls(v1::LibraryCalls& calls, std::string_view build_id) {
  v1::Action action;
  action.set_tool(calls.tool());
  action.set_tool_build(build_id);
  *action.mutable_arguments() = calls.options();
  action.set_working_directory(calls.working_directory().empty() ? kNeutralFolder
                                                                 : calls.working_directory());
  for (v1::LibraryCall& call : *calls.mutable_calls()) {
    v1::ActionInput& input = *action.add_inputs();
    input.set_role(kCall);
    input.set_name(call.name());
    input.set_data(OwnBytes(std::move(*call.mutable_data())));
    call.clear_data();
    v1::Property& property = *action.add_properties();
    property.set_name(kCall);
    property.set_value(call.SerializeAsString());
  }
  return action;
}

bool HoldsCalls(const v1::Action& action) {
  return !action.inputs().empty() && action.inputs(0).role() == kCall;
}

std::vector<v1::LibraryCall> CallsOf(const v1::Action& action) {
  std::vector<v1::LibraryCall> calls(action.inputs_size());
  for (int i = 0; i < action.inputs_size(); ++i) {
    CHECK(calls[i].ParseFromString(action.properties().at(i).value()));
    calls[i].set_data(std::string(action.inputs(i).data()));
  }
  return calls;
}

}  // namespace cujit::tools::cuda
