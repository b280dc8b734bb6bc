#include "tests/support/command.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/process.h"

namespace cujit::testing {

namespace {

UniqueFd MemoryFile(std::string_view data = "") {
  UniqueFd fd(memfd_create("test", MFD_CLOEXEC));
  CHECK_OK(WriteAll(fd.get(), "memory", data));
  lseek(fd.get(), 0, SEEK_SET);
  return fd;
}

// By a new descriptor, which leaves the writer's offset alone.
std::string Contents(const UniqueFd& fd) {
  return *ReadFile(absl::StrCat("/proc/self/fd/", fd.get()));
}

std::string StatusOf(pid_t pid) {
  return ReadFile(absl::StrCat("/proc/", pid, "/status")).value_or("");
}

}  // namespace

Child::Child(const Command& command) : out_(MemoryFile()), err_(MemoryFile()) {
  const UniqueFd in = MemoryFile(command.input);
  std::vector<std::string> environment = command.environment;
  const auto add_default = [&](const std::string& name, const std::string& value) {
    const auto sets_it = [&](const std::string& row) { return row.starts_with(name + "="); };
    if (!value.empty() && std::ranges::none_of(environment, sets_it))
      environment.push_back(name + "=" + value);
  };
  add_default("PATH", "/usr/bin:/bin");
  // tools/sanitize.sh sets these, so that any program can load an instrumented drop-in.
  for (const char* name : {"LD_PRELOAD", "ASAN_OPTIONS"}) add_default(name, GetEnv(name));
  const absl::StatusOr<pid_t> pid = Spawn(
      {.arguments = command.arguments,
       .environment = environment,
       .descriptors = {in.get(), out_.get(), command.error_fd < 0 ? err_.get() : command.error_fd},
       .working_directory = command.folder});
  CHECK_OK(pid);
  pid_ = *pid;
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  Reap(pid_);
}

std::string Child::Errors() const { return Contents(err_); }

Outcome Child::Wait() {
  const int status = Reap(std::exchange(pid_, 0));
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), Contents(out_),
          Contents(err_)};
}

Outcome Execute(const Command& command) { return Child(command).Wait(); }

bool Eventually(const std::function<bool()>& condition) {
  for (const absl::Time end = absl::Now() + absl::Minutes(1); absl::Now() < end;) {
    if (condition()) return true;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return false;
}

std::vector<pid_t> ChildrenOf(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t pid = 0;
    if (absl::SimpleAtoi(entry.path().filename().native(), &pid) &&
        absl::StrContains(StatusOf(pid), absl::StrCat("\nPPid:\t", parent, "\n"))) {
      children.push_back(pid);
    }
  }
  return children;
}

bool IsAlive(pid_t pid) {
  const std::string status = StatusOf(pid);
  return !status.empty() && !absl::StrContains(status, "State:\tZ");
}

}  // namespace cujit::testing
