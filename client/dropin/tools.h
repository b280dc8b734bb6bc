#ifndef CUJIT_CLIENT_DROPIN_TOOLS_H_
#define CUJIT_CLIENT_DROPIN_TOOLS_H_

#include "client/dropin/library.h"

namespace cujit::dropin {

// Each is in the file of its name. They are never destroyed: a program may compile while it exits.
const Tool& Nvrtc();
const Tool& NvJitLink();
const Tool& Nvvm();

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_TOOLS_H_
