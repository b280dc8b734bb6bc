#ifndef CUJIT_SERVER_REQUEST_LOG_H_
#define CUJIT_SERVER_REQUEST_LOG_H_

#include "server/engine/engine.h"

namespace cujit {

// Logs one line of name=value pairs for a request, unless it was a hit: those must not wait for a
// disk, and the metrics count them.
void LogRequest(const engine::Engine::Answered& answered);

}  // namespace cujit

#endif  // CUJIT_SERVER_REQUEST_LOG_H_
