#ifndef CUJIT_CLIENT_CPP_LEASE_H_
#define CUJIT_CLIENT_CPP_LEASE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "cujit/v1/files.pb.h"

namespace cujit {

class OpenCall;

// The right to run an action, which Client::LookUp gives on a miss. The user's other requests for
// the action wait meanwhile, and a thread renews the lease. If it is destroyed with nothing handed
// in, or the process dies, one of them gets it.
class Lease {
 public:
  explicit Lease(std::unique_ptr<OpenCall> call);
  Lease(Lease&&) noexcept;
  Lease& operator=(Lease&&) noexcept;
  ~Lease();

  // Ends the lease. Those who wait get the outcome, and unless `store` is false so do later ones.
  absl::StatusOr<v1::LookUpResult> HandIn(v1::Outcome outcome, bool store = true);

 private:
  struct Held;
  std::unique_ptr<Held> held_;
};

}  // namespace cujit

#endif  // CUJIT_CLIENT_CPP_LEASE_H_
