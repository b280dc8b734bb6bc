#include "server/rpc/dispatcher.h"

#include <chrono>

#include "absl/strings/str_cat.h"

namespace cujit::rpc {
namespace {

int64_t Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Dispatcher::Dispatcher(uint32_t max_requests)
    : max_requests_(max_requests), threads_(max_requests) {
  NoteActivity();
}

absl::Status Dispatcher::Run(std::function<void()> task) {
  const auto counted = [this, task = std::move(task)] {
    task();
    NoteActivity();
    --in_hand_;
  };
  if (++in_hand_ <= max_requests_ && threads_.Run(counted)) return absl::OkStatus();
  --in_hand_;
  return absl::ResourceExhaustedError(absl::StrCat("the daemon already has its limit of ",
                                                   max_requests_,
                                                   " requests waiting (cujitd --max-requests)"));
}

void Dispatcher::NoteActivity() { last_activity_ns_.store(Now(), std::memory_order_relaxed); }

absl::Duration Dispatcher::IdleFor() const {
  return in_hand_ > 0 ? absl::ZeroDuration() : absl::Nanoseconds(Now() - last_activity_ns_);
}

}  // namespace cujit::rpc
