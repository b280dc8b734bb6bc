#include "server/worker/serve_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "absl/strings/str_cat.h"
#include "proto/framing.h"
#include "server/worker/descriptor_passing.h"
#include "server/worker/job_runner.h"
#include "server/worker/sandbox.h"

namespace cujit::worker {
namespace {

constexpr int kLifeline = 4;
constexpr int kAttachments = 5;

using Backends = std::map<std::string, std::unique_ptr<Backend>>;

void Lower(int resource, rlim_t limit) {
  rlimit value{};
  getrlimit(resource, &value);
  value.rlim_max = std::min(value.rlim_max, limit);
  value.rlim_cur = std::min(value.rlim_cur, value.rlim_max);
  setrlimit(resource, &value);
}

void Limit(const Setup& setup) {
  setpgid(0, 0);  // Ctrl-C at the daemon's terminal should drain the jobs, not kill them.
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5);  // Hits come before compiles.
  Lower(RLIMIT_CORE, 0);
  // A GPU's driver maps far more than it uses.
  if (setup.memory_limit() != 0 && !setup.uses_gpu()) {
#ifndef __SANITIZE_ADDRESS__  // Its shadow memory is over any limit.
    Lower(RLIMIT_DATA, setup.memory_limit());
#endif
    Lower(RLIMIT_STACK, setup.memory_limit());  // Compilers raise their stack to the hard limit.
  }
}

Probe LoadAll(const Setup& setup, BackendLoader load, Backends& backends) {
  Probe probe;
  for (const LibraryPath& wanted : setup.libraries()) {
    absl::StatusOr<std::unique_ptr<Backend>> backend = load(wanted, probe);
    Library& library = (*probe.mutable_libraries())[wanted.tool()];
    if (backend.ok()) {
      library = (*backend)->Describe(setup.measure());
      backends[wanted.tool()] = *std::move(backend);
    } else {
      library.set_problem(backend.status().message());
    }
  }
  return probe;
}

FileReply AskDaemon(FrameSocket& socket, const std::string& path) {
  Report question;
  question.set_path(path);
  FileReply reply;
  if (!SendMessage(socket, question).ok() || !ReceiveMessage(socket, reply).ok()) _exit(1);
  return reply;
}

void LimitLog(uint64_t limit, Result& result) {
  v1::Outcome& outcome = *result.mutable_outcome();
  if (limit == 0 || outcome.log().size() <= limit) return;
  outcome.set_error(absl::StrCat("the log has ", outcome.log().size(),
                                 " bytes and is cut at the limit of ", limit,
                                 " (cujitd --max-log-size)"));
  outcome.mutable_log()->resize(limit);
  outcome.clear_outputs();
  result.set_doubtful(true);
}

Result NotPrepared(const absl::Status& status) {
  Result result;
  result.mutable_outcome()->set_error(status.message());
  result.set_doubtful(true);
  result.set_retire(true);
  return result;
}

}  // namespace

// PR_SET_PDEATHSIG would follow the thread that started this process, not the whole parent.
bool DieWithParent() {
  if (fcntl(kLifeline, F_SETOWN, getpid()) != 0 || fcntl(kLifeline, F_SETSIG, SIGKILL) != 0 ||
      fcntl(kLifeline, F_SETFL, O_ASYNC) != 0)
    return false;
  pollfd closed_already = {.fd = kLifeline};
  return poll(&closed_already, 1, 0) == 0;
}

int ServeDaemon(BackendLoader load) {
  FrameSocket socket(kSocket);
  Setup setup;
  if (!ReceiveMessage(socket, setup).ok()) return 1;
  Limit(setup);
  Backends backends;
  Probe probe = LoadAll(setup, load, backends);
  // A GPU's driver needs more of the system to start than to link, and more with each release. So
  // such a worker is confined only once its backend has been prepared.
  bool confined = !setup.uses_gpu();
  if (confined) {
    const Sandbox sandbox = EnterSandbox(/*uses_gpu=*/false);
    probe.set_landlock_problem(sandbox.landlock_problem);
    probe.set_seccomp_problem(sandbox.seccomp_problem);
  }
  if (!SendMessage(socket, probe).ok()) return 1;

  for (Job job; ReceiveMessage(socket, job).ok();) {
    const UniqueFd attachment =
        job.attachment() == ATTACHMENT_UNSPECIFIED ? UniqueFd() : ReceiveDescriptor(kAttachments);
    Backend& backend = *backends.at(job.action().tool());
    const absl::Status prepared = backend.Prepare();
    if (prepared.ok() && !std::exchange(confined, true)) EnterSandbox(/*uses_gpu=*/true);
    const auto ask = [&](const std::string& path) { return AskDaemon(socket, path); };
    Report report;
    *report.mutable_result() =
        prepared.ok() ? RunJob(backend, job, attachment.get(), ask) : NotPrepared(prepared);
    LimitLog(setup.log_limit(), *report.mutable_result());
    if (!SendMessage(socket, report).ok()) return 1;
  }
  return 0;
}

}  // namespace cujit::worker
