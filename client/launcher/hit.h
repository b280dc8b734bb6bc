#ifndef CUJIT_CLIENT_LAUNCHER_HIT_H_
#define CUJIT_CLIENT_LAUNCHER_HIT_H_
#include <set>

#include "client/launcher/compile.h"
#include "client/launcher/messages.h"

namespace cujit::launcher {

// Does what the compiler did: writes its files, and prints its messages. Otherwise it gives the
// reason, and has printed nothing. If the cache has lost a part of the output, it adds the name of
// the parts to `lost_parts`.
dropin::Fallback Replay(const Compile& compile, Outcome& outcome,
                        std::set<std::string>& lost_parts);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_HIT_H_
