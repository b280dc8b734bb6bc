#include "client/cpp/caller.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace cujit {
namespace {

// The daemon may have left for idleness just as the call was made, or have been killed.
constexpr int kAttempts = 3;

}  // namespace

std::string SocketOf(std::string_view address) {
  return address.starts_with('/') || absl::ConsumePrefix(&address, "unix:") ||
                 absl::ConsumePrefix(&address, "local:")
             ? std::string(address)
             : "";
}

Caller::Caller(ClientOptions options) : options_(std::move(options)) {
  if (options_.address.empty() && options_.dir.empty()) options_.address = GetEnv("CUJIT_ADDRESS");
}

absl::StatusOr<std::shared_ptr<Transport>> Caller::Connect(const Exchange& exchange,
                                                           bool may_start) {
  const MutexLock lock(mutex_);
  if (transport_ != nullptr) return transport_;
  const std::string& address = options_.address;
  const std::string socket = SocketOf(address);
  if (!address.empty() && socket.empty()) {
    CUJIT_ASSIGN_OR_RETURN(transport_, NetworkTransport(options_));
    return transport_;
  }
  // Connecting here, not in gRPC, tells who the daemon is, and at once whether there is one.
  CUJIT_ASSIGN_OR_RETURN(
      DaemonLink link,
      !address.empty() ? LinkToSocket(socket)
                       : LinkToFolder({options_.dir, options_.start_daemon && may_start,
                                       options_.daemon_program, exchange.deadline, exchange.stop}));
  return transport_ = address.starts_with("local:") ? LocalTransport(std::move(link), socket)
                                                    : GrpcTransport(std::move(link));
}

absl::StatusOr<v1::LocalResponse> Caller::Call(const Exchange& exchange,
                                               const std::function<void(const Peer&)>& prepare,
                                               bool may_start) {
  for (int attempts = 1;; ++attempts) {
    CUJIT_ASSIGN_OR_RETURN(const std::shared_ptr<Transport> transport,
                           Connect(exchange, may_start));
    if (prepare != nullptr) prepare(transport->peer());
    absl::StatusOr<v1::LocalResponse> response = transport->Call(exchange);
    const absl::Status& status = response.status();
    if (absl::StrContains(status.message(), "larger than max"))
      return absl::Status(status.code(), absl::StrCat(status.message(),
                                                      ". The limit is cujitd --max-message-size."));
    const bool turned_away = absl::StrContains(status.message(), "--max-connections");
    if (!absl::IsUnavailable(status) && !turned_away) return response;
    const MutexLock lock(mutex_);
    if (transport_ == transport) transport_ = nullptr;
    if (turned_away) return response;
    if (attempts == kAttempts)
      return absl::UnavailableError(absl::StrCat("the daemon does not answer: ", status.message()));
  }
}

}  // namespace cujit
