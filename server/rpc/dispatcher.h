#ifndef CUJIT_SERVER_RPC_DISPATCHER_H_
#define CUJIT_SERVER_RPC_DISPATCHER_H_

#include <atomic>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/thread_pool.h"

namespace cujit::rpc {

// Above this, merely reading a request would hold up other calls, so it is not tried on the spot.
inline constexpr size_t kLargestRequestOnTheSpot = 1 << 20;

// Admits the requests of both doors that must wait, within the limits, and knows when the daemon
// was last of use. Thread-safe.
class Dispatcher {
 public:
  // Holds a place for as long as a copy of it lives.
  using Admission = std::shared_ptr<void>;

  Dispatcher(uint32_t max_requests, uint64_t max_bytes);

  // RESOURCE_EXHAUSTED if too many requests, or too many bytes of them, are in hand.
  absl::StatusOr<Admission> Admit(uint64_t bytes);
  // Admits the task and gives it a thread of its own, so that none queues behind another.
  absl::Status Run(uint64_t bytes, std::function<void()> task);

  // For a request that was answered on the spot.
  void NoteActivity();
  // Zero while a request is in hand.
  absl::Duration IdleFor() const;

 private:
  const uint32_t max_requests_;
  const uint64_t max_bytes_;
  std::atomic<uint32_t> in_hand_ = 0;
  std::atomic<uint64_t> bytes_in_hand_ = 0;
  std::atomic<int64_t> last_activity_ns_ = 0;
  ThreadPool threads_;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_DISPATCHER_H_
