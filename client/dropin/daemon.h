#ifndef CUJIT_CLIENT_DROPIN_DAEMON_H_
#define CUJIT_CLIENT_DROPIN_DAEMON_H_
#include <chrono>
#include <functional>

#include "client/dropin/messages.h"
#include "proto/frame_socket.h"

// The dealings with the daemon, of the drop-in and of the launcher. No call waits more than a
// second and a half for one that has fallen silent, or five for one that it has started, and after
// that the next few do not try. Thread-safe.
namespace cujit::dropin {

// One request, and what to do with each kind of message that it may lead to. `stranger` says that
// the daemon is another user's.
struct Exchange {
  std::string request;
  // Gives the message that answers a FileQuery, or nothing if that is damaged.
  std::function<std::optional<std::string>(std::string_view query, bool stranger)> answer;
  // Runs the lease in `frame`. If it gives a reason, or kNoFallback, the call ends there with that.
  std::function<std::optional<Fallback>(std::string_view frame, bool stranger, FrameSocket& daemon)>
      hold;
  // Gives the reason if the reply is of no use.
  std::function<Fallback(std::string_view reply)> take;
};

struct Failure {
  Fallback reason = kNoFallback;
  // What has happened, in words, if there are any.
  std::string message;
  // It is in the nature of the request, so the user has nothing to mend.
  bool is_routine = false;
};

// It starts the user's own daemon again if that has gone.
Failure Ask(const Exchange& exchange);

// These count work that the daemon has not done. What it cannot be told now, it is told later.
void CountFallback(Fallback reason);
void CountUndocumented(std::string_view entry_point);
void ReportFallbacks(std::string_view entry_point = "");

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_DAEMON_H_
