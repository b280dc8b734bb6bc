#include "server/rpc/dispatcher.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace cujit::rpc {
namespace {

int64_t Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Dispatcher::Dispatcher(uint32_t max_requests, uint64_t max_bytes)
    : max_requests_(max_requests), max_bytes_(max_bytes), threads_(max_requests) {
  NoteActivity();
}

absl::StatusOr<Dispatcher::Admission> Dispatcher::Admit(uint64_t bytes) {
  const uint32_t requests = ++in_hand_;
  const uint64_t all_bytes = bytes_in_hand_ += bytes;
  Admission admission(this, [bytes](Dispatcher* dispatcher) {
    dispatcher->NoteActivity();
    dispatcher->bytes_in_hand_ -= bytes;
    --dispatcher->in_hand_;
  });
  if (requests > max_requests_) {
    return absl::ResourceExhaustedError(absl::StrCat("the daemon already has its limit of ",
                                                     max_requests_,
                                                     " requests waiting (cujitd --max-requests)"));
  }
  if (all_bytes > max_bytes_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("with this request the daemon would pass its limit of ", max_bytes_,
                     " bytes of requests waiting (cujitd --max-bytes-in-flight)"));
  }
  return admission;
}

absl::Status Dispatcher::Run(uint64_t bytes, std::function<void()> task) {
  CUJIT_ASSIGN_OR_RETURN(Admission admission, Admit(bytes));
  if (threads_.Run([admission = std::move(admission), task = std::move(task)] { task(); }))
    return absl::OkStatus();
  return absl::ResourceExhaustedError("the daemon cannot start a thread");
}

void Dispatcher::NoteActivity() { last_activity_ns_.store(Now(), std::memory_order_relaxed); }

absl::Duration Dispatcher::IdleFor() const {
  return in_hand_ > 0 ? absl::ZeroDuration() : absl::Nanoseconds(Now() - last_activity_ns_);
}

}  // namespace cujit::rpc
