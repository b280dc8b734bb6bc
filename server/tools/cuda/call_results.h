// For a backend that repeats a program's calls: the outcome that cujit.v1.LibraryCalls describes.

#ifndef CUJIT_SERVER_TOOLS_CUDA_CALL_RESULTS_H_
#define CUJIT_SERVER_TOOLS_CUDA_CALL_RESULTS_H_

#include <algorithm>
#include <string>
#include <string_view>

#include "cujit/v1/calls.pb.h"
#include "server/worker/protocol.pb.h"

namespace cujit::tools::cuda {

inline constexpr std::string_view kState = "state";
inline constexpr std::string_view kFinishedState = "finished";

// Adds what a GetXSize and GetX pair gives, unless one of them fails or is absent.
template <typename Handle, typename GetSize, typename Get>
void Capture(std::string_view name, Handle handle, GetSize get_size, Get get,
             v1::LibraryState& state) {
  size_t size = 0;
  if (get_size == nullptr || get == nullptr || get_size(handle, &size) != 0) return;
  // Some write a byte more than the size that they give, and some a byte less. What they have
  // written is what comes out the same in two buffers that differed.
  std::string data(size + 1, 'a');
  std::string again(size + 1, 'b');
  if (get(handle, data.data()) != 0 || get(handle, again.data()) != 0) return;
  data.erase(std::ranges::mismatch(data, again).in1, data.end());
  v1::LibraryOutput& output = *state.add_outputs();
  output.set_name(name);
  output.set_size(size);
  output.set_data(std::move(data));
}

// Whether the job has so far done what a hit could not do for the program: printed, tried to write
// a file, or asked for a working directory that the action does not name.
bool HasSideEffects(const v1::Action& action);

// The result of a job whose last call has led to `state`.
worker::Result ResultOfCalls(const v1::Action& action, const v1::LibraryState& state);

}  // namespace cujit::tools::cuda

#endif  // CUJIT_SERVER_TOOLS_CUDA_CALL_RESULTS_H_
