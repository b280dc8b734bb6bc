#ifndef CUJIT_CLIENT_CLI_OUTPUT_PATH_H_
#define CUJIT_CLIENT_CLI_OUTPUT_PATH_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace cujit::cli {

// For before some long work. INVALID_ARGUMENT if `what`, such as "a trace", could not be written
// there, or would replace a file that does not start with `first_words` as it does.
absl::Status CheckOutputPath(const std::string& path, std::string_view what,
                             std::string_view first_words);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_OUTPUT_PATH_H_
