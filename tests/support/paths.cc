#include "tests/support/paths.h"

#include <filesystem>

#include "absl/log/check.h"
#include "base/files.h"

namespace cujit::testing {

namespace {

std::filesystem::path Required(const char* variable) {
  std::string value = GetEnv(variable);
  CHECK(!value.empty()) << variable << " is not set";
  return value;
}

// Taken at once, since a test may change folder.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::filesystem::path kStart = std::filesystem::current_path();

}  // namespace

std::string PinnedToolkit() { return Required("CUJIT_TEST_TOOLKIT"); }

std::string PinnedHeaders() { return PinnedToolkit() + "/targets/x86_64-linux/include"; }

std::string Pinned(std::string_view program) { return (PinnedToolkit() + "/bin/").append(program); }

std::string OtherToolkit(std::string_view folder) {
  return Required("CUJIT_TEST_TOOLKITS") / folder;
}

std::string SitePackages(std::string_view toolkit) {
  return OtherToolkit(toolkit) + "/lib/python3.11/site-packages";
}

std::string InWheel(std::string_view toolkit, std::string_view path) {
  return (SitePackages(toolkit) + "/nvidia/").append(path);
}

std::string Runfile(std::string_view path) {
  // tools/sanitize.sh has programs of its own.
  const std::filesystem::path tree = GetEnv("CUJIT_TEST_TREE");
  const bool is_program = path.starts_with("deploy/bin/") || path.starts_with("deploy/libexec/");
  return !tree.empty() && is_program ? tree / path.substr(path.find('/') + 1) : kStart / path;
}

}  // namespace cujit::testing
