// How a program's own calls of a library (v1::LibraryCalls) are written as an Action. Each call is
// one input.

#ifndef CUJIT_SERVER_TOOLS_CUDA_CALLS_H_
#define CUJIT_SERVER_TOOLS_CUDA_CALLS_H_

#include <string_view>
#include <vector>

#include "cujit/v1/action.pb.h"
#include "cujit/v1/calls.pb.h"

namespace cujit::tools::cuda {

// It takes the calls' data.
v1::Action ActionOfCalls(v1::LibraryCalls& calls, std::string_view build_id);
// False for an action that the planner has made.
bool HoldsCalls(const v1::Action& action);
std::vector<v1::LibraryCall> CallsOf(const v1::Action& action);

}  // namespace cujit::tools::cuda

#endif  // CUJIT_SERVER_TOOLS_CUDA_CALLS_H_
