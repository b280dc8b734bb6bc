#include "server/rpc/client_limits.h"

#include "absl/strings/str_cat.h"

namespace cujit::rpc {

absl::Status TooManyConnections(uint32_t limit) {
  return absl::ResourceExhaustedError(absl::StrCat("the daemon already has its limit of ", limit,
                                                   " connections (cujitd --max-connections)"));
}

absl::Status ClientHasGone() { return absl::CancelledError("the client has gone"); }

absl::Status ClientIsSilent(std::string_view what) {
  return absl::DeadlineExceededError(
      absl::StrCat("the client did not ", what, " in time (cujitd --client-timeout)"));
}

}  // namespace cujit::rpc
