#include "client/cpp/lease.h"

#include <thread>

#include "absl/synchronization/notification.h"
#include "base/status.h"
#include "client/cpp/transport.h"

namespace cujit {

struct Lease::Held {
  explicit Held(std::unique_ptr<OpenCall> given) : call(std::move(given)) {}

  void Renew(const std::stop_token& stop) const {
    absl::Notification ended;
    const std::stop_callback end(stop, [&] { ended.Notify(); });
    v1::LocalRequest renewal;
    renewal.mutable_compile_with_files()->mutable_hand_in();
    while (!ended.WaitForNotificationWithTimeout(absl::Seconds(1))) call->Send(renewal);
  }

  const std::unique_ptr<OpenCall> call;
  std::jthread renewals{[this](const std::stop_token& stop) { Renew(stop); }};
};

Lease::Lease(std::unique_ptr<OpenCall> call) : held_(std::make_unique<Held>(std::move(call))) {}
Lease::Lease(Lease&&) noexcept = default;
Lease& Lease::operator=(Lease&&) noexcept = default;
Lease::~Lease() = default;

absl::StatusOr<v1::LookUpResult> Lease::HandIn(v1::Outcome outcome, bool store) {
  const std::unique_ptr<Held> held = std::move(held_);
  if (held == nullptr) return absl::FailedPreconditionError("the lease has already ended");
  held->renewals = {};
  v1::LocalRequest request;
  v1::HandIn& hand_in = *request.mutable_compile_with_files()->mutable_hand_in();
  *hand_in.mutable_outcome() = std::move(outcome);
  hand_in.set_do_not_store(!store);
  CUJIT_ASSIGN_OR_RETURN(v1::LocalResponse reply, held->call->Finish(request));
  return std::move(*reply.mutable_compile_with_files()->mutable_looked_up());
}

}  // namespace cujit
