#ifndef CUJIT_SERVER_API_ANSWERED_H_
#define CUJIT_SERVER_API_ANSWERED_H_

#include <string_view>

#include "absl/status/status.h"
#include "cujit/v1/compile.pb.h"
#include "server/api/call.h"

namespace cujit::api {

// A compile or a look-up that has been answered, for the log and the metrics.
struct Answered {
  const Peer& peer;
  // The name of the first input, and how many there are.
  std::string_view name;
  int inputs = 0;
  const absl::Status& status;
  // Null for a look-up, and unless the status is OK.
  const v1::CompileResponse* reply = nullptr;
  // As RequestCounters::Count gives it.
  std::string_view outcome;
  // Whether the cache had the answer, which may be a compile error.
  bool cached = false;
  double seconds = 0;
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_ANSWERED_H_
