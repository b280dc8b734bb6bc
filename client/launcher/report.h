// What the launcher tells `cujit run --summary` and `cujit stats`.
#ifndef CUJIT_CLIENT_LAUNCHER_REPORT_H_
#define CUJIT_CLIENT_LAUNCHER_REPORT_H_

#include "client/dropin/messages.h"
#include "client/launcher/compile.h"

namespace cujit::launcher {

// For a command line that is not served. A refusal with a reason is also counted.
void ReportDeclined(std::string_view tool, const Program& program, const dropin::Refusal& refusal);

// For a compile that the compiler is about to do by itself, after `seconds` of asking in vain.
void ReportLocal(const Compile& compile, const dropin::Refusal& refusal, double seconds);

// `not_kept` is for a miss whose result the cache does not have.
void ReportServed(const Compile& compile, const dropin::Provenance& provenance, double seconds,
                  dropin::Fallback not_kept);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_REPORT_H_
