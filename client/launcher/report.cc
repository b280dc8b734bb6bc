#include "client/launcher/report.h"

#include "client/common/run_log.h"
#include "client/common/system.h"
#include "client/dropin/daemon.h"
#include "client/launcher/facts.h"

namespace cujit::launcher {
namespace {

void Log(const Program& program, const dropin::Refusal& refusal, common::RunEvent event) {
  if (refusal.reason != dropin::kNoFallback) dropin::CountFallback(refusal.reason);
  const std::string problem = refusal.InWords();
  event.problem = problem;
  event.program = LastName(program.path);
  common::LogEvent(std::string(common::Variable(common::kRunLogVariable)), event);
}

// The daemon takes each fact for a header, and knows no place by its name.
std::string InOwnWords(std::string_view reason, const Places& places) {
  constexpr std::string_view kHeader = "header: ";
  if (!reason.starts_with(kHeader)) return places.Show(reason);
  reason.remove_prefix(kHeader.size());
  for (const std::string_view kind : {fact::kRead, fact::kOptions, fact::kFind}) {
    if (reason.starts_with(kind)) return "file: " + places.Show(reason.substr(kind.size()));
  }
  return places.Show(reason);
}

std::string_view NameOf(const Compile& compile) {
  return LastName(compile.invocation.sources.front());
}

}  // namespace

void ReportDeclined(std::string_view tool, const Program& program, const dropin::Refusal& refusal) {
  Log(program, refusal, {.outcome = common::kDeclined, .tool = tool});
}

void ReportLocal(const Compile& compile, const dropin::Refusal& refusal, double seconds) {
  Log(compile.program, refusal,
      {.outcome = common::kLocal,
       .tool = compile.tool,
       .name = NameOf(compile),
       .seconds = seconds});
}

void ReportServed(const Compile& compile, const dropin::Provenance& provenance, double seconds,
                  dropin::Fallback not_kept) {
  common::RunEvent event{
      .outcome = common::OutcomeWord(provenance.cache_outcome),
      .tool = compile.tool,
      .name = provenance.name.empty() ? NameOf(compile) : provenance.name,
      .seconds = seconds,
      // With no word from the daemon, nothing is known to be saved or lost.
      .seconds_without = provenance.compile_seconds > 0 ? provenance.compile_seconds : seconds};
  for (const std::string& reason : provenance.miss_reasons)
    event.miss_reasons.push_back(InOwnWords(reason, compile.places));
  Log(compile.program, {not_kept}, std::move(event));
}

}  // namespace cujit::launcher
