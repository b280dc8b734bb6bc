// For a process that stands in for a child of its own, so that whoever has started it notices no
// difference. `cujit run` does that for the user's command, and the launcher for a compiler.
#ifndef CUJIT_CLIENT_COMMON_STAND_IN_H_
#define CUJIT_CLIENT_COMMON_STAND_IN_H_

#include <signal.h>

#include <string>
#include <vector>

namespace cujit::common {

// While it lives, these signals wait, and so does SIGCHLD. It must be made before any thread.
class HeldSignals {
 public:
  explicit HeldSignals(const sigset_t& signals);
  ~HeldSignals() { Restore(); }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

  const sigset_t& held() const { return held_; }
  void Restore() const;

 private:
  sigset_t held_;
  sigset_t before_;
  struct sigaction child_action_{};
};

// As fork(), but the child is killed when the calling thread ends.
pid_t ForkTied();

// Whether the child is owed a signal that this process has got with that si_code.
bool IsForTheChild(int number, int code);

// For exec. It ends in a null.
std::vector<char*> PointersTo(const std::vector<std::string>& words);
// After an exec that has failed: says why, and ends as a shell would, with 127 or 126.
[[noreturn]] void CannotRun(const std::string& program);
// Ends this process with the exit status, or by the signal, of that status from wait().
[[noreturn]] void EndAs(int status);

}  // namespace cujit::common

#endif  // CUJIT_CLIENT_COMMON_STAND_IN_H_
