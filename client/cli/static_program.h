#ifndef CUJIT_CLIENT_CLI_STATIC_PROGRAM_H_
#define CUJIT_CLIENT_CLI_STATIC_PROGRAM_H_

#include <string>

namespace cujit::cli {

// Whether it is an ELF program that no loader starts, so that LD_PRELOAD means nothing to it.
bool IsStatic(const std::string& path);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_STATIC_PROGRAM_H_
