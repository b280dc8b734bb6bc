#ifndef CUJIT_CLIENT_CLI_RELAY_H_
#define CUJIT_CLIENT_CLI_RELAY_H_

#include <list>
#include <thread>

#include "base/mutex.h"
#include "client/cli/recorder.h"
#include "client/cpp/caller.h"

namespace cujit::cli {

// A local socket for drop-ins that passes their calls on: to a daemon that has none on this node,
// or past a recorder. It pulses only while the daemon answers, so a frozen one is still noticed.
class Relay {
 public:
  // `recorder` may be null.
  static absl::StatusOr<std::unique_ptr<Relay>> Open(const std::string& path, ClientOptions daemon,
                                                     Recorder* recorder);
  ~Relay();

 private:
  struct Line;

  Relay(ClientOptions daemon, Recorder* recorder);
  void Accept();
  void Serve(Line& line);
  absl::StatusOr<v1::LocalResponse> Pass(Line& line, v1::LocalRequest& request);
  void SendHeartbeats(const std::stop_token& stop);

  Caller caller_;
  Recorder* const recorder_;
  UniqueFd socket_;
  Mutex mutex_;
  std::list<Line> lines_ ABSL_GUARDED_BY(mutex_);
  std::thread acceptor_;
  std::jthread heartbeats_;
};

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_RELAY_H_
