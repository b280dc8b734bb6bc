#include "client/launcher/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "client/common/system.h"

namespace cujit::launcher {
namespace {

constexpr int kMillisecondsBetweenLooks = 10;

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
  execve(path.c_str(), common::PointersTo(words).data(), common::PointersTo(environment).data());
  common::CannotRun(path);
}

sigset_t EndingSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE})
    sigaddset(&signals, number);
  return signals;
}

Process::Process(const HeldSignals& signals, const std::string& path, const Words& words,
                 const Words& environment, const std::function<void()>& prepare)
    : signals_(signals), pid_(common::ForkTied()) {
  if (pid_ != 0) return;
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
      const int number = static_cast<int>(info.ssi_signo);
      if (number != SIGPIPE && common::IsForTheChild(number, info.ssi_code)) kill(pid_, number);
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
  const HeldSignals signals(EndingSignals());
  const int status = Process(signals, path, {path}, environment, [&] {
                       dup2(output.get(), STDOUT_FILENO);
                       dup2(output.get(), STDERR_FILENO);
                     }).Wait();
  if (status != 0 || lseek(output.get(), 0, SEEK_SET) != 0) return std::nullopt;
  return common::ReadToEnd(output.get(), 1 << 16);
}

}  // namespace cujit::launcher
