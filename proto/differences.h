#ifndef CUJIT_PROTO_DIFFERENCES_H_
#define CUJIT_PROTO_DIFFERENCES_H_

#include <string>

#include "cujit/v1/explain.pb.h"

namespace cujit {

// A reason for a miss as people read it, such as "option: -DN=2 now, -DN=1 in the cache".
std::string InWords(const v1::Difference& difference);

}  // namespace cujit

#endif  // CUJIT_PROTO_DIFFERENCES_H_
