#ifndef CUJIT_CLIENT_COMMON_PYTHON_SITES_H_
#define CUJIT_CLIENT_COMMON_PYTHON_SITES_H_

#include <string>
#include <vector>

namespace cujit::common {

// The site-packages folders of the Python at that path, in cuda.pathfinder's order. `version` is
// such as "3.12"; if it is empty, every version's folders are listed. It runs nothing.
std::vector<std::string> PythonSites(const std::string& interpreter, const std::string& version);

}  // namespace cujit::common

#endif  // CUJIT_CLIENT_COMMON_PYTHON_SITES_H_
