#ifndef CUJIT_PROTO_FAILURE_H_
#define CUJIT_PROTO_FAILURE_H_

#include "absl/status/status.h"
#include "cujit/v1/local.pb.h"

namespace cujit {

// A status other than OK, as it travels on the local socket.
inline v1::LocalResponse FailureOf(const absl::Status& status) {
  v1::LocalResponse response;
  response.mutable_failure()->set_code(status.raw_code());
  response.mutable_failure()->set_message(status.message());
  return response;
}

}  // namespace cujit

#endif  // CUJIT_PROTO_FAILURE_H_
