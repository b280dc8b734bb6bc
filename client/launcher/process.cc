#include "client/launcher/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <cstring>

#include "client/common/system.h"

namespace cujit::launcher {
namespace {

constexpr int kMillisecondsBetweenLooks = 10;

std::vector<char*> PointersTo(const Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Words Environment() {
  Words environment;
  for (char** row = environ; *row != nullptr; ++row) environment.emplace_back(*row);
  return environment;
}

void SetVariable(Words& environment, const std::string& name, const std::string& value) {
  std::erase_if(environment, [&](const std::string& row) { return row.starts_with(name + "="); });
  environment.push_back(name + "=" + value);
}

void Become(const std::string& path, const Words& words, const Words& environment) {
  execve(path.c_str(), PointersTo(words).data(), PointersTo(environment).data());
  const int error = errno;
  WriteAll(STDERR_FILENO, "cujit: cannot run " + path + ": " + std::strerror(error) + "\n");
  _exit(error == ENOENT ? 127 : 126);
}

void EndAs(int status) {
  if (WIFSIGNALED(status)) {
    const rlimit no_core{};  // The compiler has left its own.
    setrlimit(RLIMIT_CORE, &no_core);
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
  }
  _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

HeldSignals::HeldSignals() {
  sigemptyset(&held_);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGCHLD})
    sigaddset(&held_, number);
  sigprocmask(SIG_BLOCK, &held_, &before_);
  // If it is ignored, children leave no status.
  const struct sigaction usual{};
  sigaction(SIGCHLD, &usual, &child_action_);
}

void HeldSignals::Restore() const {
  sigaction(SIGCHLD, &child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &before_, nullptr);
}

Process::Process(const HeldSignals& signals, const std::string& path, const Words& words,
                 const Words& environment, const std::function<void()>& prepare)
    : signals_(signals) {
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  prepare();
  signals.Restore();
  Become(path, words, environment);
}

Process::~Process() {
  if (!valid()) return;
  // Its own process group holds its children too.
  kill(getpgid(pid_) == pid_ ? -pid_ : pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

int Process::Wait(Console* console, const std::function<void()>& meanwhile) {
  const UniqueFd signals(signalfd(-1, &signals_.held(), SFD_NONBLOCK | SFD_CLOEXEC));
  int status = W_EXITCODE(127, 0);
  while (valid() && waitpid(pid_, &status, WNOHANG) == 0) {
    pollfd ready[] = {{signals.get(), POLLIN},
                      {console == nullptr ? -1 : console->output().ours.get(), POLLIN},
                      {console == nullptr ? -1 : console->error().ours.get(), POLLIN}};
    poll(ready, std::size(ready), kMillisecondsBetweenLooks);
    for (signalfd_siginfo info; read(signals.get(), &info, sizeof info) > 0;) {
      // What a terminal sends goes to the child as well.
      if (info.ssi_signo != SIGCHLD && info.ssi_signo != SIGPIPE && info.ssi_code != SI_KERNEL)
        kill(pid_, static_cast<int>(info.ssi_signo));
    }
    if (console != nullptr) console->Pump();
    if (meanwhile != nullptr) meanwhile();
  }
  pid_ = -1;
  if (console != nullptr) console->Pump();
  return status;
}

std::optional<std::string> OutputOf(const std::string& path, const Words& environment) {
  const UniqueFd output(memfd_create("cujit-output", MFD_CLOEXEC));
  const HeldSignals signals;
  const int status = Process(signals, path, {path}, environment, [&] {
                       dup2(output.get(), STDOUT_FILENO);
                       dup2(output.get(), STDERR_FILENO);
                     }).Wait();
  if (status != 0 || lseek(output.get(), 0, SEEK_SET) != 0) return std::nullopt;
  return common::ReadToEnd(output.get(), 1 << 16);
}

}  // namespace cujit::launcher
