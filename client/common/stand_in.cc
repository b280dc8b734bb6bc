#include "client/common/stand_in.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace cujit::common {

HeldSignals::HeldSignals(const sigset_t& signals) : held_(signals) {
  sigaddset(&held_, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &held_, &before_);
  // If it is ignored, children leave no status.
  const struct sigaction usual{};
  sigaction(SIGCHLD, &usual, &child_action_);
}

void HeldSignals::Restore() const {
  sigaction(SIGCHLD, &child_action_, nullptr);
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

pid_t ForkTied() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  return 0;
}

bool IsForTheChild(int number, int code) {
  if (number == SIGCHLD) return false;
  if (code <= 0) return true;  // A process has sent it.
  // What is typed at a terminal goes to the child as well. But a hang-up goes only to the leader of
  // the session, and an alarm that was set before exec only to this process.
  return number == SIGALRM || ((number == SIGHUP || number == SIGCONT) && getsid(0) == getpid());
}

std::vector<char*> PointersTo(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

void CannotRun(const std::string& program) {
  const int error = errno;
  dprintf(STDERR_FILENO, "cujit: cannot run %s: %s\n", program.c_str(), std::strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

void EndAs(int status) {
  if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
  const int number = WTERMSIG(status);
  const rlimit no_core{};  // The child has left its own.
  setrlimit(RLIMIT_CORE, &no_core);
  signal(number, SIG_DFL);
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  raise(number);
  _exit(128 + number);
}

}  // namespace cujit::common
