#include "server/worker/job_runner.h"

#include <sys/resource.h>

#include "server/worker/console.h"
#include "server/worker/memory_hooks.h"

namespace cujit::worker {
namespace {

constexpr long kRetireAboveKiB = 1 << 20;

}  // namespace

Result RunJob(Backend& backend, const Job& job, int attachment, VirtualFiles::Ask ask) {
  TakeConsole();
  TakeAllocationFailure();
  const VirtualFiles files(job, backend.RulesFor(job.action()), attachment, std::move(ask));
  Result result = backend.Run(job);
  if (TakeAllocationFailure() && !result.outcome().error().empty()) {
    result.set_doubtful(true);
    result.set_retire(true);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  if (usage.ru_maxrss > kRetireAboveKiB) result.set_retire(true);
  return result;
}

}  // namespace cujit::worker
