#include "client/dropin/serve.h"

#include "client/common/run_log.h"
#include "client/dropin/lease.h"
#include "client/dropin/settings.h"

namespace cujit::dropin {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> has_said;

}  // namespace

Context ContextOf(const Library& library, std::string_view working_directory) {
  const Settings& settings = Settings::Get();
  return {library.build_id(),         library.path(), working_directory, settings.session,
          settings.max_queue_seconds, LeaseSeconds()};
}

std::optional<Unserved> Serve(Work work) {
  const Clock::time_point start = Clock::now();
  bool refused = false;
  Provenance provenance;
  const auto answer = [&](std::string_view query, bool stranger) {
    common::Disk disk("");
    if (stranger) disk.Restrict(work.roots());
    return EncodeAnswer(query, disk, refused);
  };
  const auto hold = [&](std::string_view frame, bool stranger,
                        FrameSocket& daemon) -> std::optional<Fallback> {
    if (HoldLease(frame, work.library.path(), stranger ? std::optional(work.roots()) : std::nullopt,
                  daemon))
      return std::nullopt;
    return ToolIsAbsent(Response(frame).body) ? kNoToolkit : kOverloaded;
  };
  const auto take = [&](std::string_view reply) {
    Served served = work.take(reply);
    provenance = std::move(served.provenance);
    return served.reason;
  };
  Failure failure = Ask({std::move(work.request), answer, hold, take});
  if (failure.reason == kNoFallback) {
    ReportFallbacks();
    common::LogEvent(Settings::Get().run_log,
                     {.outcome = common::OutcomeWord(provenance.cache_outcome),
                      .tool = work.library.tool().name,
                      .name = provenance.name,
                      .seconds = common::SecondsSince(start),
                      .seconds_without = provenance.compile_seconds,
                      .queue_seconds = provenance.queue_seconds,
                      .miss_reasons = std::move(provenance.miss_reasons)});
    return std::nullopt;
  }
  if (refused && failure.reason != kDaemonAbsent && failure.reason != kDaemonFrozen) {
    failure = {kRefusedPath,
               "a header is not a plain file, or lies outside the include folders that another "
               "user's daemon may see"};
  }
  if (!failure.message.empty() && !failure.is_routine && !has_said.exchange(true)) {
    const std::string line = "cujit: compiling in this process for now: " + failure.message + "\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
  }
  CountFallback(failure.reason);
  return Unserved{{failure.reason, std::move(failure.message)}, common::SecondsSince(start)};
}

Unserved Refuse(Refusal refusal) {
  CountFallback(refusal.reason);
  return {std::move(refusal)};
}

void LogEvent(std::string_view outcome, const Tool& tool, std::string_view problem) {
  common::LogEvent(Settings::Get().run_log,
                   {.outcome = outcome, .tool = tool.name, .problem = problem});
}

LocalCompile::~LocalCompile() {
  const double seconds = common::SecondsSince(start_);
  common::LogEvent(Settings::Get().run_log, {.outcome = common::kLocal,
                                             .tool = library_.tool().name,
                                             .name = name_,
                                             .seconds = why_.seconds_lost + seconds,
                                             .seconds_without = seconds - why_.seconds_repeated,
                                             .problem = why_.refusal.InWords()});
}

}  // namespace cujit::dropin
