#ifndef CUJIT_SERVER_WORKER_LINK_CHECK_H_
#define CUJIT_SERVER_WORKER_LINK_CHECK_H_

#include <string>
#include <string_view>

#include "server/worker/protocol.pb.h"

namespace cujit::worker {

// The linkers report success after losing kernels, inputs and symbols. These find out.

// Why a link that reported success is not one; empty if it is. `errors` is all that the linker
// wrote to its error log or the console, and `notes` its information log.
std::string FindFalseSuccess(const Job& job, std::string_view errors, std::string_view notes,
                             std::string_view output);

// A function defined both in LTO-IR and in another input goes unnoticed unless something outside
// the LTO-IR uses it. This is PTX that uses every function of those other inputs; empty if they
// have none.
std::string PtxUsingFunctionsOutsideLto(const Job& job);

// The first line of `text` that holds `marker`; empty if none does.
std::string_view LineWith(std::string_view text, std::string_view marker);

bool HasFlag(const Job& job, std::string_view flag);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_LINK_CHECK_H_
