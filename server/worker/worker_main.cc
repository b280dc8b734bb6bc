// A worker: loads the libraries that the daemon names, and runs its jobs one at a time.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <map>

#include "absl/strings/str_cat.h"
#include "proto/framing.h"
#include "server/worker/console.h"
#include "server/worker/descriptor_passing.h"
#include "server/worker/driver.h"
#include "server/worker/nvjitlink.h"
#include "server/worker/nvrtc.h"
#include "server/worker/nvvm.h"
#include "server/worker/sandbox.h"
#include "server/worker/virtual_files.h"

namespace cujit::worker {
namespace {

constexpr int kSocket = 3;
constexpr int kLifeline = 4;
constexpr int kParcels = 5;
constexpr long kRetireAboveKiB = 1 << 20;

using Backends = std::map<v1::Backend, std::unique_ptr<Backend>>;

// The kernel kills this process when the daemon's end of the pipe closes, however the daemon
// ended. PR_SET_PDEATHSIG would follow the thread that started it instead.
bool DieWithTheDaemon() {
  return fcntl(kLifeline, F_SETOWN, getpid()) == 0 && fcntl(kLifeline, F_SETSIG, SIGKILL) == 0 &&
         fcntl(kLifeline, F_SETFL, O_ASYNC) == 0;
}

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
  if (setup.memory_limit() != 0) {
    Lower(RLIMIT_DATA, setup.memory_limit());
    Lower(RLIMIT_STACK, setup.memory_limit());  // NVRTC raises its stack to the hard limit.
  }
}

Probe LoadAll(const Setup& setup, Backends& backends) {
  const auto load = [&](v1::Backend kind, const std::string& path, const auto& loader,
                        Library* library) {
    if (path.empty()) return;
    absl::StatusOr<std::unique_ptr<Backend>> backend = loader(path);
    if (!backend.ok()) return library->set_problem(backend.status().message());
    *library = (*backend)->Describe(setup.measure());
    backends[kind] = *std::move(backend);
  };
  Probe probe;
  load(v1::BACKEND_NVRTC, setup.nvrtc(), LoadNvrtc, probe.mutable_nvrtc());
  const auto load_linker = [&](const std::string& path) {
    return LoadNvJitLink(path, probe.nvrtc());
  };
  load(v1::BACKEND_NVJITLINK, setup.nvjitlink(), load_linker, probe.mutable_nvjitlink());
  load(v1::BACKEND_NVVM, setup.nvvm(), LoadNvvm, probe.mutable_nvvm());
  load(v1::BACKEND_DRIVER, setup.driver(), LoadDriver, probe.mutable_driver());
  return probe;
}

void Confine(Probe& probe) {
  const Sandbox sandbox = EnterSandbox(/*uses_gpu=*/false);
  probe.set_landlock_problem(sandbox.landlock_problem);
  probe.set_seccomp_problem(sandbox.seccomp_problem);
}

FileReply AskDaemon(FrameSocket& socket, const std::string& path) {
  Report question;
  question.set_path(path);
  FileReply reply;
  if (!SendMessage(socket, question).ok() || !ReceiveMessage(socket, reply).ok()) _exit(1);
  return reply;
}

void LimitLog(uint64_t limit, JobResult& result) {
  if (limit == 0 || result.log().size() <= limit) return;
  result.set_error(absl::StrCat("the log has ", result.log().size(),
                                " bytes and is cut at the limit of ", limit,
                                " (cujitd --max-log-size)"));
  result.mutable_log()->resize(limit);
}

JobResult Run(Backend& backend, const Job& job, FrameSocket& socket,
              std::string& unconfined_driver) {
  const UniqueFd pch = job.pch() == PCH_ROLE_UNSPECIFIED ? UniqueFd() : ReceiveDescriptor(kParcels);
  JobResult result;
  if (const absl::Status status = backend.Prepare(); !status.ok()) {
    result.set_error(status.message());
    result.set_retire(true);
    return result;
  }
  // The driver needs more of the system to start than to link, and more with each release.
  if (!unconfined_driver.empty()) EnterSandbox(std::exchange(unconfined_driver, ""));
  TakeConsole();
  const VirtualFiles files(job, pch.get(),
                           [&](const std::string& path) { return AskDaemon(socket, path); });
  result = backend.Run(job);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  if (usage.ru_maxrss > kRetireAboveKiB) result.set_retire(true);
  return result;
}

int Serve() {
  FrameSocket socket(kSocket);
  Setup setup;
  if (!DieWithTheDaemon() || !ReceiveMessage(socket, setup).ok()) {
    std::fputs("cujit-worker is started by cujitd, not by hand.\n", stderr);
    return 2;
  }
  Limit(setup);
  Backends backends;
  Probe probe = LoadAll(setup, backends);
  std::string unconfined_driver = setup.driver();
  if (unconfined_driver.empty()) Confine(probe);
  if (!SendMessage(socket, probe).ok()) return 1;
  for (Job job; ReceiveMessage(socket, job).ok();) {
    Report report;
    *report.mutable_result() = Run(*backends.at(job.backend()), job, socket, unconfined_driver);
    LimitLog(setup.log_limit(), *report.mutable_result());
    if (!SendMessage(socket, report).ok()) return 1;
  }
  return 0;
}

}  // namespace

}  // namespace cujit::worker

int main() { return cujit::worker::Serve(); }
