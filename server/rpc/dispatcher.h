#ifndef CUJIT_SERVER_RPC_DISPATCHER_H_
#define CUJIT_SERVER_RPC_DISPATCHER_H_

#include <atomic>
#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/thread_pool.h"

namespace cujit::rpc {

// Gives each request that must wait a thread of its own, so that none queues behind another, and
// knows when the daemon was last of use. Thread-safe.
class Dispatcher {
 public:
  explicit Dispatcher(uint32_t max_requests);

  // RESOURCE_EXHAUSTED, with the task dropped, if too many are in hand.
  absl::Status Run(std::function<void()> task);

  // For a request that was answered on the spot.
  void NoteActivity();

  // Zero while a request is in hand.
  absl::Duration IdleFor() const;

 private:
  const uint32_t max_requests_;
  std::atomic<uint32_t> in_hand_ = 0;
  std::atomic<int64_t> last_activity_ns_ = 0;
  ThreadPool threads_;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_DISPATCHER_H_
