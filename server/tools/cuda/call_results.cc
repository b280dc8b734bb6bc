#include "server/tools/cuda/call_results.h"

#include "absl/strings/str_cat.h"
#include "proto/places.h"
#include "server/tools/cuda/action.h"
#include "server/worker/console.h"
#include "server/worker/virtual_files.h"

namespace cujit::tools::cuda {

bool HasSideEffects(const v1::Action& action) {
  const worker::VirtualFiles& files = *worker::VirtualFiles::Active();
  return !worker::TakeConsole().empty() || files.tried_to_write() ||
         (files.asked_for_folder() && action.working_directory() == kNeutralFolder);
}

worker::Result ResultOfCalls(const v1::Action& action, const v1::LibraryState& state) {
  worker::Result result;
  v1::Outcome& outcome = *result.mutable_outcome();
  outcome.set_result_code(state.result_code());
  if (state.result_code() != 0)
    outcome.set_error(absl::StrCat(action.tool(), " has returned ", state.result_code()));
  const bool servable = !HasSideEffects(action);
  if (servable) AddOutput(kState, state.SerializeAsString(), outcome);
  // Damaged input can leave the library's memory damaged.
  result.set_retire(!servable || state.result_code() != 0);
  return result;
}

}  // namespace cujit::tools::cuda
