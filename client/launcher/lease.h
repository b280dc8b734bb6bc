#ifndef CUJIT_CLIENT_LAUNCHER_LEASE_H_
#define CUJIT_CLIENT_LAUNCHER_LEASE_H_
#include <condition_variable>
#include <optional>
#include <thread>

#include "base/mutex.h"
#include "client/launcher/messages.h"
#include "proto/frame_socket.h"

namespace cujit::launcher {

// The holder's side of a lease. A thread renews it for as long as this lives. Once the daemon has
// failed to take a message, nothing more is sent.
class Lease {
 public:
  explicit Lease(FrameSocket& daemon);

  // Adds to the manifest, so that a waiter whose files differ can leave at once.
  void Tell(const std::vector<Row>& rows);
  // Ends the lease. Nothing if the daemon has not taken the outcome.
  std::optional<LookedUp> HandIn(const std::vector<Row>& rows, const Outcome& outcome);

 private:
  bool Send(std::string_view message);

  Mutex mutex_;
  FrameSocket& daemon_;  // `mutex_` is held to send.
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread renewals_;
};

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_LEASE_H_
