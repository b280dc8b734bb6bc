#ifndef CUJIT_CACHE_FORMAT1_H_
#define CUJIT_CACHE_FORMAT1_H_

#include "cache/records.pb.h"

namespace cujit::cache {

// The outcome in a record of format 1, which had a field for each output where format 2 has names.
// An output that is stored by itself comes with its digest and no data.
v1::Outcome Format1Outcome(const Candidate& candidate);

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_FORMAT1_H_
