#ifndef CUJIT_CLIENT_DROPIN_DAEMON_H_
#define CUJIT_CLIENT_DROPIN_DAEMON_H_

#include "client/dropin/messages.h"

// The drop-in's dealings with the daemon. No call waits more than a second and a half for one that
// has fallen silent, and after that the next few do not try. Thread-safe.
namespace cujit::dropin {

// Nothing if the program's own NVRTC must do it; the reason has then been counted.
std::optional<Compiled> CompileInDaemon(const Source& source,
                                        const std::vector<std::string_view>& flags);

// Null if the program's own NVRTC must say.
const NvrtcFacts* FactsFromDaemon();

// Counts a compile that the daemon was not asked for.
void CountFallback(Fallback reason);

// Adds a line to the file of CUJIT_RUN_LOG, from which `cujit run --summary` reports.
void LogCompile(std::string_view outcome, double seconds, double saved_seconds);

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_DAEMON_H_
