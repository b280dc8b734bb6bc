#ifndef CUJIT_CLIENT_CLI_WARM_H_
#define CUJIT_CLIENT_CLI_WARM_H_

#include "client/cli/arguments.h"
#include "client/cli/reports.pb.h"

namespace cujit::cli {

// `cujit warm`. Shows its progress, and each failure, on standard error.
absl::StatusOr<WarmReport> Warm(const Arguments& arguments);

std::string ToText(const WarmReport& report);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_WARM_H_
