#ifndef CUJIT_CLIENT_CLI_SUMMARY_H_
#define CUJIT_CLIENT_CLI_SUMMARY_H_

#include <span>
#include <string>

#include "client/cli/run_events.h"

namespace cujit::cli {

// What `cujit run --summary` prints. `command` is the program that was run.
std::string Summary(std::span<const Event> events, const std::string& command);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_SUMMARY_H_
