#ifndef CUJIT_CLIENT_CPP_CALLER_H_
#define CUJIT_CLIENT_CPP_CALLER_H_

#include "base/mutex.h"
#include "client/cpp/transport.h"

namespace cujit {

// Finds or starts the daemon, and makes calls of it, again if it has gone. Thread-safe.
class Caller {
 public:
  explicit Caller(ClientOptions options);

  // `prepare` is told who will get the request, before each attempt.
  absl::StatusOr<v1::LocalResponse> Call(const Exchange& exchange,
                                         const std::function<void(const Peer&)>& prepare = nullptr,
                                         bool may_start = true);

  const ClientOptions& options() const { return options_; }

 private:
  absl::StatusOr<std::shared_ptr<Transport>> Connect(const Exchange& exchange, bool may_start);

  ClientOptions options_;
  Mutex mutex_;
  std::shared_ptr<Transport> transport_ ABSL_GUARDED_BY(mutex_);
};

// The socket of a unix: or local: address, or of a bare path. Empty for any other.
std::string SocketOf(std::string_view address);

}  // namespace cujit

#endif  // CUJIT_CLIENT_CPP_CALLER_H_
