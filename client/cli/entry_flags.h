// The options of `cujit ls`, `show` and `rm`.
#ifndef CUJIT_CLIENT_CLI_ENTRY_FLAGS_H_
#define CUJIT_CLIENT_CLI_ENTRY_FLAGS_H_

#include "client/cli/request_flags.h"

namespace cujit::cli {

void AddList(CLI::App& app, Arguments& arguments);
void AddShow(CLI::App& app, Arguments& arguments);
void AddRemove(CLI::App& app, Arguments& arguments);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_ENTRY_FLAGS_H_
