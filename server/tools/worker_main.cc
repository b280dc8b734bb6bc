// cujit-worker: the only program that loads a vendor library to compile with.
//
//   cujit-worker                                       runs jobs for cujitd
//   cujit-worker --caller LIBRARY [--only ROOT...]     runs one leased action for a drop-in

#include <cstdio>
#include <string>
#include <vector>

#include "server/tools/tools.h"
#include "server/worker/serve_caller.h"

namespace cujit::tools {

CUJIT_TOOLS(CUJIT_DECLARE_BACKEND)

namespace {

absl::StatusOr<std::unique_ptr<worker::Backend>> Load(const worker::LibraryPath& library,
                                                      const worker::Probe& so_far) {
#define CUJIT_TRY(name) \
  if (library.tool() == #name) return name::LoadBackend(library.path(), so_far);
  CUJIT_TOOLS(CUJIT_TRY)
  return absl::NotFoundError("this worker has no tool called " + library.tool());
}

int Main(const std::vector<std::string>& arguments) {
  const bool for_caller = arguments.size() >= 2 && arguments[0] == "--caller";
  if ((!arguments.empty() && !for_caller) || !worker::DieWithParent()) {
    std::fputs("cujit-worker is started by cujitd, not by hand.\n", stderr);
    return 2;
  }
  if (!for_caller) return worker::ServeDaemon(Load);
  std::optional<std::vector<std::string>> roots;
  if (arguments.size() > 2) roots.emplace(arguments.begin() + 3, arguments.end());
  return worker::ServeCaller(Load, arguments[1], roots);
}

}  // namespace
}  // namespace cujit::tools

int main(int argc, char** argv) { return cujit::tools::Main({argv + 1, argv + argc}); }
