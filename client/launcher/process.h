// Starting the real compiler, so that it and its caller notice nothing of the launcher.
#ifndef CUJIT_CLIENT_LAUNCHER_PROCESS_H_
#define CUJIT_CLIENT_LAUNCHER_PROCESS_H_

#include <functional>
#include <optional>
#include <string>

#include "client/common/stand_in.h"
#include "client/launcher/console.h"
#include "client/launcher/invocation.h"

namespace cujit::launcher {

// This process's, as NAME=VALUE.
Words Environment();
void SetVariable(Words& environment, const std::string& name, const std::string& value);

// Replaces this process. If that fails, it ends as a shell would.
[[noreturn]] void Become(const std::string& path, const Words& words, const Words& environment);

using common::HeldSignals;
// The signals that would end this process, and which a compiler may be sent.
sigset_t EndingSignals();

// A child that does not outlive this process or this object. For the main thread.
class Process {
 public:
  // `prepare` runs in the child.
  Process(const HeldSignals& signals, const std::string& path, const Words& words,
          const Words& environment, const std::function<void()>& prepare);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  bool valid() const { return pid_ > 0; }

  // Gives the status from wait(). Until then it passes on messages and signals, and calls
  // `meanwhile` many times a second.
  int Wait(Console* console = nullptr, const std::function<void()>& meanwhile = nullptr);

 private:
  const HeldSignals& signals_;
  pid_t pid_;
};

// What a program prints. Nothing if it fails.
std::optional<std::string> OutputOf(const std::string& path, const Words& environment);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_PROCESS_H_
