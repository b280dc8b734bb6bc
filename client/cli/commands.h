#ifndef CUJIT_CLIENT_CLI_COMMANDS_H_
#define CUJIT_CLIENT_CLI_COMMANDS_H_

#include "client/cli/arguments.h"

namespace cujit::cli {

// Carries the command out. Reports go to standard output; logs and errors to standard error.
ExitStatus Run(const Arguments& arguments);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_COMMANDS_H_
