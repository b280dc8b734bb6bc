// A worker: loads the libraries that the daemon names, and runs its jobs one at a time.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <map>

#include "proto/framing.h"
#include "server/worker/console.h"
#include "server/worker/driver.h"
#include "server/worker/nvjitlink.h"
#include "server/worker/nvrtc.h"
#include "server/worker/nvvm.h"
#include "server/worker/virtual_files.h"

namespace cujit::worker {
namespace {

constexpr int kSocket = 3;
constexpr int kLifeline = 4;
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

void Confine(const Setup& setup) {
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

FileReply AskDaemon(const std::string& path) {
  Report question;
  question.set_path(path);
  FileReply reply;
  if (!SendMessage(kSocket, question).ok() || !ReceiveMessage(kSocket, reply).ok()) _exit(1);
  return reply;
}

JobResult Run(Backend& backend, const Job& job) {
  JobResult result;
  if (const absl::Status status = backend.Prepare(); !status.ok()) {
    result.set_error(status.message());
    result.set_retire(true);
    return result;
  }
  TakeConsole();
  const VirtualFiles files(job, AskDaemon);
  result = backend.Run(job);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  if (usage.ru_maxrss > kRetireAboveKiB) result.set_retire(true);
  return result;
}

int Serve() {
  Setup setup;
  if (!DieWithTheDaemon() || !ReceiveMessage(kSocket, setup).ok()) {
    std::fputs("cujit-worker is started by cujitd, not by hand.\n", stderr);
    return 2;
  }
  Confine(setup);
  Backends backends;
  if (!SendMessage(kSocket, LoadAll(setup, backends)).ok()) return 1;
  for (Job job; ReceiveMessage(kSocket, job).ok();) {
    Report report;
    *report.mutable_result() = Run(*backends.at(job.backend()), job);
    if (!SendMessage(kSocket, report).ok()) return 1;
  }
  return 0;
}

}  // namespace

}  // namespace cujit::worker

int main() { return cujit::worker::Serve(); }
