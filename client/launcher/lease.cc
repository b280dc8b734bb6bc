#include "client/launcher/lease.h"

namespace cujit::launcher {

Lease::Lease(FrameSocket& daemon)
    : daemon_(daemon), renewals_([this](const std::stop_token& stop) {
        while (Pause(std::chrono::milliseconds(500), stop)) Send(dropin::EncodeRenewal());
      }) {}

bool Lease::Send(std::string_view message) {
  const MutexLock lock(mutex_);
  broken_ = broken_ || daemon_.Send(message) != FrameSocket::kOk;
  return !broken_;
}

void Lease::Tell(const std::vector<Row>& rows) {
  if (!rows.empty()) Send(EncodeHandIn(rows, nullptr));
}

std::optional<LookedUp> Lease::HandIn(const std::vector<Row>& rows, const Outcome& outcome) {
  renewals_ = {};
  if (!Send(EncodeHandIn(rows, &outcome))) return std::nullopt;
  std::string_view frame;
  while (frame.empty()) {
    if (daemon_.Receive(frame) != FrameSocket::kOk) return std::nullopt;
  }
  const dropin::Response response(frame);
  return response.kind == dropin::Response::kLast ? DecodeLookedUp(response.body) : std::nullopt;
}

}  // namespace cujit::launcher
