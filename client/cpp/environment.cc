#include "client/cpp/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/process.h"

namespace cujit {
namespace {

namespace fs = std::filesystem;

// Containers often put an environment's bin folder on PATH without activating it.
std::string EnvironmentOnPath() {
  const fs::path prefix = fs::path(FindProgram("python3")).parent_path().parent_path();
  const bool is_environment = access((prefix / "pyvenv.cfg").c_str(), F_OK) == 0 ||
                              access((prefix / "conda-meta").c_str(), F_OK) == 0;
  return is_environment ? prefix : "";
}

}  // namespace

v1::ToolkitChoice EnvironmentOfThisProcess() {
  v1::ToolkitChoice choice;
  for (const std::string& path :
       {GetEnv("VIRTUAL_ENV"), GetEnv("CONDA_PREFIX"), EnvironmentOnPath()}) {
    if (path.starts_with('/')) choice.add_environments(path);
  }
  for (const std::string& path : {GetEnv("CUDA_HOME"), GetEnv("CUDA_PATH")}) {
    std::error_code ignored;
    if (!path.empty()) choice.add_cuda_homes(fs::absolute(path, ignored).native());
  }
  return choice;
}

}  // namespace cujit
