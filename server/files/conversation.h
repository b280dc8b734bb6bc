#ifndef CUJIT_SERVER_FILES_CONVERSATION_H_
#define CUJIT_SERVER_FILES_CONVERSATION_H_

#include "absl/status/statusor.h"
#include "cujit/v1/files.pb.h"

namespace cujit::files {

// The daemon's end of a CompileWithFiles call, between its first message and its last. A job may
// keep it for longer than the call lasts. For any thread, but one at a time.
class Conversation {
 public:
  virtual ~Conversation() = default;

  // Sends the message, unless it is null, and waits for the client's next. It fails, and never
  // hangs, once the client has gone or has been silent for cujitd --client-timeout.
  virtual absl::StatusOr<v1::CompileWithFilesRequest> Exchange(
      const v1::CompileWithFilesResponse* message) = 0;
};

}  // namespace cujit::files

#endif  // CUJIT_SERVER_FILES_CONVERSATION_H_
