#ifndef CUJIT_TESTS_SUPPORT_COMMAND_H_
#define CUJIT_TESTS_SUPPORT_COMMAND_H_

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/files.h"

namespace cujit::testing {

struct Command {
  std::vector<std::string> arguments;
  // NAME=VALUE rows. There is nothing else but a plain PATH.
  std::vector<std::string> environment;
  std::string folder;
  std::string input;
  // Stands in for the captured standard error, if not negative.
  int error_fd = -1;
};

struct Outcome {
  // The exit status, or 128 + the signal.
  int status = 0;
  std::string out;
  std::string err;
};

// A running command. It is killed unless it has been waited for.
class Child {
 public:
  explicit Child(const Command& command);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t pid() const { return pid_; }
  // What it has written to standard error so far.
  std::string Errors() const;
  Outcome Wait();

 private:
  pid_t pid_ = 0;
  UniqueFd out_;
  UniqueFd err_;
};

Outcome Execute(const Command& command);

// For a state that another process reaches and does not announce. False after a minute.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

std::vector<pid_t> ChildrenOf(pid_t parent);
bool IsAlive(pid_t pid);

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_COMMAND_H_
