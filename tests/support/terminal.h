#ifndef CUJIT_TESTS_SUPPORT_TERMINAL_H_
#define CUJIT_TESTS_SUPPORT_TERMINAL_H_

#include <fcntl.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "tests/support/command.h"

namespace cujit::testing {

// A command whose standard error is a terminal.
class OnATerminal {
 public:
  explicit OnATerminal(const Command& command) : child_(Start(command)) {}

  Child& child() { return child_; }

  // Waits until it has shown that text, or has ended.
  std::string ShownUpTo(std::string_view text) const {
    std::string shown;
    for (char c = 0; !shown.ends_with(text) && read(screen_.get(), &c, 1) == 1;) shown += c;
    return shown;
  }

  void HangUp() { screen_.Reset(); }

 private:
  Child Start(Command command) const {
    CHECK_EQ(unlockpt(screen_.get()), 0);
    const UniqueFd terminal(open(ptsname(screen_.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
    command.error_fd = terminal.get();
    return Child(command);
  }

  UniqueFd screen_{posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
  Child child_;
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_TERMINAL_H_
