#ifndef CUJIT_SERVER_TOOLS_NVRTC_SPOILT_ENTRIES_H_
#define CUJIT_SERVER_TOOLS_NVRTC_SPOILT_ENTRIES_H_

#include "cache/entry.h"

namespace cujit::tools::nvrtc {

// Whether an entry of format 1 may be wrong. The release that wrote them had two faults: with a
// precompiled header, a source that included itself through a macro lost what that inclusion
// defined; and sources that one worker compiled could get the same "unique" names. Errs towards
// yes.
bool MayBeSpoilt(const v1::Action& action, const cache::Entry& former);

}  // namespace cujit::tools::nvrtc

#endif  // CUJIT_SERVER_TOOLS_NVRTC_SPOILT_ENTRIES_H_
