#ifndef CUJIT_CLIENT_CPP_ENVIRONMENT_H_
#define CUJIT_CLIENT_CPP_ENVIRONMENT_H_

#include <string>

#include "cujit/v1/compile.pb.h"

namespace cujit {

// Where a Python or CUDA program started here would look for a toolkit.
v1::ToolkitChoice EnvironmentOfThisProcess();

}  // namespace cujit

#endif  // CUJIT_CLIENT_CPP_ENVIRONMENT_H_
