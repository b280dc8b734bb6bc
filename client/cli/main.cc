#include "absl/log/initialize.h"
#include "client/cli/commands.h"

int main(int argc, char** argv) {
  absl::InitializeLog();
  const auto parsed = cujit::cli::ParseArguments(argc, argv);
  const auto* arguments = std::get_if<cujit::cli::Arguments>(&parsed);
  return arguments == nullptr ? *std::get_if<cujit::cli::ExitStatus>(&parsed)
                              : cujit::cli::Run(*arguments);
}
