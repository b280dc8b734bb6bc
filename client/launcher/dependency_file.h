// The rule for make that a compiler writes with -MD. Where its lines break depends on how long the
// paths are, so it is kept with none broken, and broken again for each caller.
#ifndef CUJIT_CLIENT_LAUNCHER_DEPENDENCY_FILE_H_
#define CUJIT_CLIENT_LAUNCHER_DEPENDENCY_FILE_H_

#include <functional>
#include <string>
#include <string_view>

#include "client/launcher/invocation.h"
#include "client/launcher/places.h"

namespace cujit::launcher {

// What to keep of a dependency file. It pins the places unless ShowDependencies would give the
// same text back, and every file in it is one that `was_read`.
std::string HideDependencies(std::string_view text, const Invocation& invocation, Places& places,
                             const std::function<bool(std::string_view path)>& was_read);

std::string ShowDependencies(std::string_view kept, LineBreaks line_breaks, const Places& places);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_DEPENDENCY_FILE_H_
