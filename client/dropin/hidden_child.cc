// A process that calls execve always signals its parent when it ends. So the child gets a parent of
// its own, the keeper, which never calls execve and ends without a signal. Until then both run in
// the program's memory, with the starting thread's errno, so they call nothing of the C library's.

#include "client/dropin/hidden_child.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace cujit::dropin {

struct HiddenChild::Launch {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  // To each of both lists, with a null after each list.
  std::vector<const char*> pointers;
  pid_t program = getpid();
  // The child's ends.
  UniqueFd socket;
  UniqueFd lifeline;
  alignas(16) char stack[16 << 10];
};

namespace {

constexpr long kCloseRange = 436;  // It is newer than the headers that this is built against.

#define CUJIT_OUTSIDE_LIBC [[gnu::no_sanitize("address", "thread", "undefined")]]

// It is inlined because a child of vfork must not return from the function that made it.
CUJIT_OUTSIDE_LIBC [[gnu::always_inline]] inline long SystemCall(long number, long a = 0,
                                                                 long b = 0, long c = 0,
                                                                 long d = 0) {
  asm volatile("mov %4, %%r10\n syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(d)
               : "rcx", "r10", "r11", "memory");
  return number;
}

struct KeeperArguments {
  long program;
  long socket;
  long lifeline;
  const char* const* arguments;
  const char* const* environment;
};

CUJIT_OUTSIDE_LIBC int Keep(void* pointer) {
  const auto [program, socket, lifeline, arguments, environment] =
      *static_cast<KeeperArguments*>(pointer);
  const long nothing[4] = {};  // As a signal's action, the default.
  // It shares the program's descriptors, which must not stay open after the program.
  SystemCall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  SystemCall(SYS_rt_sigaction, SIGCHLD, reinterpret_cast<long>(nothing), 0, sizeof(long));
  const long child = SystemCall(SYS_getppid) == program ? SystemCall(SYS_vfork) : -1;
  if (child == 0) {
    // By way of high numbers, since either may be where another belongs.
    const long first = SystemCall(SYS_fcntl, socket, F_DUPFD_CLOEXEC, 5);
    const long second = SystemCall(SYS_fcntl, lifeline, F_DUPFD_CLOEXEC, 5);
    if (SystemCall(SYS_dup2, first, 3) == 3 && SystemCall(SYS_dup2, second, 4) == 4) {
      SystemCall(kCloseRange, 5, ~0U);
      // The loader must not complain on the program's terminal.
      const long null = SystemCall(SYS_open, reinterpret_cast<long>("/dev/null"), O_RDWR);
      for (long stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
        if (SystemCall(SYS_dup2, null, stream) < 0) SystemCall(SYS_close, stream);
      }
      SystemCall(SYS_execve, reinterpret_cast<long>(arguments[0]),
                 reinterpret_cast<long>(arguments), reinterpret_cast<long>(environment));
    }
    SystemCall(SYS_exit, 1);
  }
  if (child > 0) SystemCall(SYS_wait4, child);
  SystemCall(SYS_shutdown, socket, SHUT_RDWR);
  return 0;
}

// Neither end is a standard stream, which a program that runs without one would write into.
bool MakePair(UniqueFd& ours, UniqueFd& theirs) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return false;
  ours.Reset(fcntl(UniqueFd(ends[0]).get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  theirs.Reset(fcntl(UniqueFd(ends[1]).get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  return ours.valid() && theirs.valid();
}

}  // namespace

HiddenChild::HiddenChild(std::vector<std::string> arguments, std::vector<std::string> environment)
    : launch_(std::make_unique<Launch>(std::move(arguments), std::move(environment))) {
  std::vector<const char*>& pointers = launch_->pointers;
  for (const std::vector<std::string>* list : {&launch_->arguments, &launch_->environment}) {
    for (const std::string& text : *list) pointers.push_back(text.c_str());
    pointers.push_back(nullptr);
  }
  if (MakePair(socket_, launch_->socket) && MakePair(lifeline_, launch_->lifeline)) {
    // They are at the end of the keeper's stack that it does not reach.
    auto* given = new (launch_->stack)
        KeeperArguments{launch_->program, launch_->socket.get(), launch_->lifeline.get(),
                        pointers.data(), &pointers[launch_->arguments.size() + 1]};
    // Both keep every signal blocked, so none of the program's handlers runs in them, and a Ctrl-C
    // that the program survives does not end its compile.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    keeper_ = clone(Keep, std::end(launch_->stack), CLONE_VM | CLONE_FS | CLONE_FILES, given);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  if (keeper_ < 0) shutdown(socket_.get(), SHUT_RDWR);
}

HiddenChild::~HiddenChild() {
  shutdown(socket_.get(), SHUT_RDWR);
  shutdown(lifeline_.get(), SHUT_RDWR);
  if (keeper_ > 0) TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, __WCLONE));
}

}  // namespace cujit::dropin
