#ifndef CUJIT_TESTS_SUPPORT_PATHS_H_
#define CUJIT_TESTS_SUPPORT_PATHS_H_

#include <string>
#include <string_view>

namespace cujit::testing {

// The root of the pinned CUDA 13.0, and its include folder.
std::string PinnedToolkit();
std::string PinnedHeaders();
// The path of a program of the pinned environment.
std::string Pinned(std::string_view program);

// The root of a toolkit from tests/toolkits/toolkits.txt.
std::string OtherToolkit(std::string_view folder);
// In one that pip has installed: its packages, and a path within NVIDIA's.
std::string SitePackages(std::string_view toolkit);
std::string InWheel(std::string_view toolkit, std::string_view path);

// The absolute path of a file that Bazel has put beside the test.
std::string Runfile(std::string_view path);

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_PATHS_H_
