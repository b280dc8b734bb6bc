#ifndef CUJIT_TESTS_FAULTS_TRIPWIRE_H_
#define CUJIT_TESTS_FAULTS_TRIPWIRE_H_

#include <sys/inotify.h>
#include <unistd.h>

#include <string>

#include "absl/log/check.h"
#include "base/unique_fd.h"

namespace cujit::testing {

// Notices any process that opens, creates, changes or removes a file directly in a folder.
class Tripwire {
 public:
  explicit Tripwire(const std::string& folder) : events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
    PCHECK(inotify_add_watch(events_.get(), folder.c_str(), IN_ALL_EVENTS) >= 0) << folder;
  }

  // Since the last call.
  bool Tripped() const {
    bool tripped = false;
    for (char buffer[4096]; read(events_.get(), buffer, sizeof buffer) > 0;) tripped = true;
    return tripped;
  }

 private:
  const UniqueFd events_;
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_FAULTS_TRIPWIRE_H_
