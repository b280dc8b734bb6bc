#ifndef CUJIT_SERVER_REQUEST_LOG_H_
#define CUJIT_SERVER_REQUEST_LOG_H_

#include "server/api/answered.h"

namespace cujit {

// Logs one line of name=value pairs for a request, unless the cache answered it: those must not
// wait for a disk, and the metrics count them.
void LogRequest(const api::Answered& answered);

}  // namespace cujit

#endif  // CUJIT_SERVER_REQUEST_LOG_H_
