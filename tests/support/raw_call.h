#ifndef CUJIT_TESTS_SUPPORT_RAW_CALL_H_
#define CUJIT_TESTS_SUPPORT_RAW_CALL_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cujit/v1/files.pb.h"

namespace cujit::testing {

// A CompileWithFiles call whose messages the test sends and receives one by one. It connects as the
// user of the thread that makes it, and hangs up when it is destroyed.
class RawCall {
 public:
  // `socket` is a daemon's local.sock, or else its socket for gRPC.
  static std::unique_ptr<RawCall> Open(const std::string& socket,
                                       const v1::CompileWithFilesRequest& opening);
  virtual ~RawCall() = default;

  virtual void Send(const v1::CompileWithFilesRequest& message) = 0;
  // The daemon's next message, or the status with which it has ended the call instead.
  virtual absl::StatusOr<v1::CompileWithFilesResponse> Receive() = 0;
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_RAW_CALL_H_
