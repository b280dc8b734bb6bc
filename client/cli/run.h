#ifndef CUJIT_CLIENT_CLI_RUN_H_
#define CUJIT_CLIENT_CLI_RUN_H_

#include "absl/status/status.h"
#include "client/cli/arguments.h"

namespace cujit::cli {

// `cujit run`. It returns only after --print-env or a mistake: otherwise this process ends as the
// command does. Whatever else goes wrong, the command still runs, after one line that says so.
absl::Status RunUnderDropIn(const Arguments& arguments);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_RUN_H_
