// cujitd: takes the folder's lock, serves until it is told to stop or has idled, and drains.

#include <fcntl.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <sys/socket.h>
#include <sys/un.h>
#include <cerrno>
#include <csignal>
#include <iostream>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/version.h"
#include "server/flags.h"
#include "server/independence.h"
#include "server/log.h"

#include "server/service.h"

namespace cujit {
namespace {

// ALREADY_EXISTS if another daemon has it. gRPC would take over a live socket without a word.
absl::StatusOr<UniqueFd> Lock(const DaemonFolder& folder) {
  UniqueFd lock(open(folder.daemon_lock().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (lock.valid() && flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno == EWOULDBLOCK)
    return absl::AlreadyExistsError("another cujitd is already running in " + folder.path());
  return ErrnoError("cannot lock " + folder.daemon_lock());
}

// As sd_notify does, for a unit of Type=notify.
void TellServiceManager(std::string_view state) {
  const std::string path = GetEnv("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() > sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  const UniqueFd manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(manager.get(), state.data(), state.size(), MSG_DONTWAIT,
         reinterpret_cast<const sockaddr*>(&address),
         offsetof(sockaddr_un, sun_path) + path.size());
}

// Must come before any thread starts, since threads inherit the signal mask.
sigset_t PrepareProcess() {
  umask(077);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  signal(SIGCHLD, SIG_DFL);  // Inherited as ignored, it would hide how workers end.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Left to adapt, glibc keeps up to 64 MiB of freed messages in each thread's arena.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 2 << 20);
  // Each arena grows to its own peak, and by default there are eight for each CPU.
  mallopt(M_ARENA_MAX, 16);
  // gRPC's threads outlive main, and may be freeing their part of OpenSSL's state at exit.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&stop_signals, number);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  return stop_signals;
}

// Returns why the daemon should stop.
std::string AwaitEnd(const sigset_t& stop_signals, Service& service, absl::Duration idle_timeout) {
  constexpr absl::Duration kTick = absl::Seconds(1);
  for (uint64_t ticks = 1, quiet_ticks = 0;; ++ticks) {
    const timespec wait = absl::ToTimespec(std::min(kTick, idle_timeout));
    const bool asked = sigtimedwait(&stop_signals, nullptr, &wait) > 0;
    if (const std::string gone = service.WhatHasGone(); !gone.empty()) {
      service.MakeWay();
      return gone + " was removed or replaced";
    }
    if (asked) return "asked to stop";
    const absl::Duration idle = service.IdleFor();
    if (idle >= idle_timeout && !service.HasClients()) return "idle";
    service.Trim();
    // At the start of a quiet spell, and now and again, since a busy daemon never has one.
    quiet_ticks = idle >= kTick ? quiet_ticks + 1 : 0;
    if (quiet_ticks == 1 || ticks % 15 == 0) malloc_trim(0);
  }
}

absl::Status Serve(const DaemonFlags& flags, UniqueFd& ready) {
  const sigset_t stop_signals = PrepareProcess();
  CUJIT_ASSIGN_OR_RETURN(const DaemonFolder folder, DaemonFolder::Open(flags.dir));
  CUJIT_ASSIGN_OR_RETURN(const UniqueFd lock, Lock(folder));
  CUJIT_ASSIGN_OR_RETURN(const std::unique_ptr<Service> service,
                         Service::Start(flags, folder, [] { kill(getpid(), SIGTERM); }));
  if (chdir("/") != 0) return ErrnoError("chdir");  // So as to keep no file system busy.
  LOG(INFO) << "cujitd " << kVersion << " serves " << service->addresses() << " with up to "
            << flags.workers << " workers";
  if (ready.valid()) WriteAll(ready.get(), "", kReadyReport).IgnoreError();
  ready.Reset();
  TellServiceManager("READY=1");

  const std::string reason = AwaitEnd(stop_signals, *service, flags.idle_timeout);
  LOG(INFO) << "Draining: " << reason;
  TellServiceManager("STOPPING=1");
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  // First, since the defaults of the flags count the CPUs.
  if (!GetEnv(kAutomaticVariable).empty()) ShedTheStartersLimits();
  const std::variant<DaemonFlags, int> parsed = ParseDaemonFlags(argc, argv);
  const auto* flags = std::get_if<DaemonFlags>(&parsed);
  if (flags == nullptr) return *std::get_if<int>(&parsed);
  if (flags->detach && fork() > 0) _exit(0);
  StartLogging();

  UniqueFd ready(flags->ready_fd);
  const absl::Status status = Serve(*flags, ready);
  if (status.ok()) return 0;
  std::cerr << "cujitd: " << status.message() << "\n";
  if (ready.valid())
    WriteAll(ready.get(), "", absl::IsAlreadyExists(status) ? kFolderTakenReport : status.message())
        .IgnoreError();
  return absl::IsInvalidArgument(status) ? 2 : 3;
}

}  // namespace

}  // namespace cujit

int main(int argc, char** argv) { return cujit::Main(argc, argv); }
