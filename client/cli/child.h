#ifndef CUJIT_CLIENT_CLI_CHILD_H_
#define CUJIT_CLIENT_CLI_CHILD_H_

#include <string>
#include <vector>

#include "client/common/stand_in.h"

namespace cujit::cli {

// Running a command as if this process were not there: it inherits the environment, the descriptors
// and the ignored signals. One that cannot be run ends as in a shell, with 127 or 126.

[[noreturn]] void BecomeCommand(const std::vector<std::string>& command);

// For the main thread.
class Supervisor {
 public:
  // Blocks the signals that it will pass on, so it must be made before any thread.
  Supervisor();

  // Gives the wait status. The command does not outlive this process.
  int Run(const std::vector<std::string>& command) const;

  // For work after the command, which signals are to end as usual.
  void Unblock() const { signals_.Restore(); }

 private:
  const common::HeldSignals signals_;
};

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_CHILD_H_
