#ifndef CUJIT_CLIENT_CLI_TRACE_H_
#define CUJIT_CLIENT_CLI_TRACE_H_

#include <span>
#include <string>

#include "absl/status/status.h"
#include "client/cli/run_events.h"

namespace cujit::cli {

// The events as a timeline in the Trace Event Format, which Perfetto opens. `run` is the whole
// command, whose start is time 0.
std::string Trace(const Event& run, std::span<const Event> events);

// INVALID_ARGUMENT unless a trace can be written there, with no loss of any other file.
absl::Status CheckTracePath(const std::string& path);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_TRACE_H_
