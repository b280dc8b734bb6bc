#include "client/cli/child.h"

#include <sys/wait.h>
#include <unistd.h>

namespace cujit::cli {
namespace {

sigset_t SignalsToPassOn() {
  sigset_t signals;
  sigfillset(&signals);
  // These stop or crash this process itself, as they should.
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    sigdelset(&signals, number);
  return signals;
}

}  // namespace

// Unlike posix_spawnp, execvp gives a script with no #! line to the shell.
void BecomeCommand(const std::vector<std::string>& command) {
  execvp(command[0].c_str(), common::PointersTo(command).data());
  common::CannotRun(command[0]);
}

Supervisor::Supervisor() : signals_(SignalsToPassOn()) {}

int Supervisor::Run(const std::vector<std::string>& command) const {
  const pid_t child = common::ForkTied();
  if (child < 0) common::CannotRun(command[0]);
  if (child == 0) {
    signals_.Restore();
    BecomeCommand(command);
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    // What the command sends to its parent is not for itself.
    if (sigwaitinfo(&signals_.held(), &info) > 0 &&
        common::IsForTheChild(info.si_signo, info.si_code) && info.si_pid != child &&
        info.si_pid != getpid())
      kill(child, info.si_signo);
  }
  return status;
}

}  // namespace cujit::cli
