#ifndef CUJIT_CLIENT_DROPIN_HIDDEN_CHILD_H_
#define CUJIT_CLIENT_DROPIN_HIDDEN_CHILD_H_

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace cujit::dropin {

// A process that the program does not notice: it causes no SIGCHLD, the program's wait() does not
// find it, and no fork handler runs. It prints nothing. It has a socket as descriptor 3, and as
// descriptor 4 a socket whose closing tells it to die. For the thread that starts it.
class HiddenChild {
 public:
  // `arguments[0]` is the program's path. If it cannot be started, its socket is simply closed.
  explicit HiddenChild(std::vector<std::string> arguments,
                       std::vector<std::string> environment = {});
  // Tells it to die, and waits for that.
  ~HiddenChild();
  HiddenChild(const HiddenChild&) = delete;
  HiddenChild& operator=(const HiddenChild&) = delete;

  int socket() const { return socket_.get(); }

  struct Launch;

 private:
  UniqueFd socket_;
  UniqueFd lifeline_;
  std::unique_ptr<Launch> launch_;
  pid_t keeper_ = -1;
};

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_HIDDEN_CHILD_H_
