#include "client/cli/child.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <iostream>

namespace cujit::cli {
namespace {

std::vector<char*> ArgumentsOf(const std::vector<std::string>& command) {
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = const_cast<char*>(command[i].c_str());
  return arguments;
}

int CannotRun(const std::string& program, int error) {
  std::cerr << "cujit: cannot run " << program << ": " << std::strerror(error) << "\n";
  return error == ENOENT ? 127 : 126;
}

}  // namespace

void BecomeCommand(const std::vector<std::string>& command) {
  execvp(command[0].c_str(), ArgumentsOf(command).data());
  _exit(CannotRun(command[0], errno));
}

Supervisor::Supervisor() {
  signal(SIGCHLD, SIG_DFL);  // Inherited as ignored, it would hide how the command ends.
  sigfillset(&passed_);
  // These stop or crash this process itself, as they should.
  for (const int number : {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    sigdelset(&passed_, number);
  pthread_sigmask(SIG_BLOCK, &passed_, &before_);
}

int Supervisor::Run(const std::vector<std::string>& command) const {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawnattr_setsigmask(&attributes, &before_);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command[0].c_str(), nullptr, &attributes,
                                 ArgumentsOf(command).data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return W_EXITCODE(CannotRun(command[0], error), 0);

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    // What the terminal sends reaches the command by itself, and what it sends is not for itself.
    if (sigwaitinfo(&passed_, &info) > 0 && info.si_signo != SIGCHLD && info.si_code <= 0 &&
        info.si_pid != child && info.si_pid != getpid())
      kill(child, info.si_signo);
  }
  return status;
}

void Supervisor::EndAs(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    signal(WTERMSIG(wait_status), SIG_DFL);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(wait_status));
    pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
    raise(WTERMSIG(wait_status));
  }
  _exit(WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
}

}  // namespace cujit::cli
