// The syntax that nvcc and ptxas share: "-name", "-name=value" or "-name value", with one dash or
// two, and "-Ivalue" for a name of one letter.
#ifndef CUJIT_CLIENT_LAUNCHER_NVIDIA_OPTIONS_H_
#define CUJIT_CLIENT_LAUNCHER_NVIDIA_OPTIONS_H_

#include <functional>
#include <span>

#include "client/launcher/invocation.h"

namespace cujit::launcher {

// Gets each option without its dashes, and each other word with an empty name. False stops.
using OptionVisitor = std::function<bool(std::string_view name, const std::string& value)>;

// Adds the options to `invocation`, those in option files too. An option that is not in the table
// is visited with the name "?" and the whole word. If it stops early, it gives the word at which.
std::optional<std::string> ReadNvidiaOptions(Words words, std::span<const Options> table,
                                             Invocation& invocation, const OptionVisitor& visit);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_NVIDIA_OPTIONS_H_
