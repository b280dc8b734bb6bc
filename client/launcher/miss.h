#ifndef CUJIT_CLIENT_LAUNCHER_MISS_H_
#define CUJIT_CLIENT_LAUNCHER_MISS_H_
#include <optional>

#include "client/dropin/messages.h"
#include "client/launcher/compile.h"
#include "proto/frame_socket.h"

namespace cujit::launcher {

struct Ran {
  // From wait().
  int status;
  // Why the result was not kept, if it was not.
  dropin::Fallback reason;
  // Empty if the daemon has not answered.
  dropin::Provenance provenance;
};

// Runs the real compiler under a lease, traces it, and hands in what it made. Whatever becomes of
// the daemon, the compile goes on. Nothing if the compiler has not been started.
std::optional<Ran> RunUnderLease(Compile& compile, FrameSocket& daemon);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_MISS_H_
