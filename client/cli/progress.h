#ifndef CUJIT_CLIENT_CLI_PROGRESS_H_
#define CUJIT_CLIENT_CLI_PROGRESS_H_

#include <string>
#include <thread>

namespace cujit::cli {

// While it lives, keeps a line on standard error with the seconds gone by, and clears it at the
// end. Shows nothing in the first second, or if standard error is not a terminal.
class Progress {
 public:
  explicit Progress(std::string activity);

 private:
  std::jthread ticker_;
};

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_PROGRESS_H_
