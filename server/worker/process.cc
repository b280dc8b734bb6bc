#include "server/worker/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/process.h"
#include "proto/framing.h"
#include "server/worker/descriptor_passing.h"

namespace cujit::worker {
namespace {

// Generous: the libraries may be on a cold network file system.
constexpr absl::Duration kStartLimit = absl::Minutes(2);

absl::Status CannotStart(std::string_view call) {
  return absl::UnavailableError(
      absl::StrCat("cannot start a worker: ", ErrnoError(call).message()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Process>> Process::Start(const std::string& program,
                                                        const Setup& setup) {
  std::unique_ptr<Process> process(new Process);
  {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      return CannotStart("socketpair");
    process->socket_.Reset(ends[0]);
    const UniqueFd socket(ends[1]);
    process->frames_ = FrameSocket(ends[0]);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
      return CannotStart("socketpair");
    process->attachments_.Reset(ends[0]);
    const UniqueFd attachments(ends[1]);
    if (pipe2(ends, O_CLOEXEC) != 0) return CannotStart("pipe");
    process->lifeline_.Reset(ends[1]);
    const UniqueFd lifeline(ends[0]);
    process->console_.Reset(memfd_create("console", MFD_CLOEXEC));
    const int console = process->console_.get();
    if (console < 0) return CannotStart("memfd_create");

    const absl::StatusOr<pid_t> pid = Spawn(
        {.arguments = {program},
         .environment = std::vector<std::string>(),
         .descriptors = {-1, console, console, socket.get(), lifeline.get(), attachments.get()},
         .working_directory = "/"});
    if (!pid.ok()) return absl::UnavailableError(pid.status().message());
    process->pid_ = *pid;
  }
  process->frames_.SetPatience(absl::ToInt64Milliseconds(kStartLimit));
  if (!SendMessage(process->frames_, setup).ok() ||
      !ReceiveMessage(process->frames_, process->probe_).ok()) {
    return absl::UnavailableError("a worker failed while loading its libraries, with " +
                                  process->Terminate());
  }
  return process;
}

Process::~Process() {
  if (pid_ != 0) Terminate();
}

bool Process::alive() const {
  pollfd event = {.fd = socket_.get(), .events = POLLIN};
  return pid_ != 0 && poll(&event, 1, 0) == 0;
}

std::string Process::Terminate() {
  kill(pid_, SIGKILL);
  const std::string ending = DescribeExit(Reap(std::exchange(pid_, 0)));
  char tail[1024];
  const off_t size = lseek(console_.get(), 0, SEEK_END);
  const ssize_t count =
      pread(console_.get(), tail, sizeof tail, std::max<off_t>(0, size - off_t{sizeof tail}));
  const std::string_view printed =
      absl::StripAsciiWhitespace({tail, static_cast<size_t>(std::max<ssize_t>(count, 0))});
  return printed.empty() ? ending : absl::StrCat(ending, ": ", printed);
}

absl::StatusOr<Result> Process::Converse(const Assignment& assignment, absl::Time deadline,
                                         absl::Status& reader_error) {
  const auto keep_deadline = [&] {
    // In steps of 16 ms, so that most messages cost no call to change it.
    const int64_t left =
        absl::ToInt64Milliseconds(std::min(deadline - absl::Now(), absl::Hours(500)));
    frames_.SetPatience(std::max<int64_t>(left, 0) | 15);
    return left >= 0 ? absl::OkStatus() : absl::DeadlineExceededError("");
  };
  if (assignment.attachment >= 0)
    CUJIT_RETURN_IF_ERROR(SendDescriptor(attachments_.get(), assignment.attachment));
  CUJIT_RETURN_IF_ERROR(keep_deadline());
  CUJIT_RETURN_IF_ERROR(SendMessage(frames_, assignment.job));
  while (true) {
    Report report;
    CUJIT_RETURN_IF_ERROR(ReceiveMessage(frames_, report));
    if (report.has_result()) return std::move(*report.mutable_result());
    const absl::StatusOr<FileReply> reply = assignment.read(report.path());
    if (!reply.ok()) return reader_error = reply.status();
    CUJIT_RETURN_IF_ERROR(keep_deadline());
    CUJIT_RETURN_IF_ERROR(SendMessage(frames_, *reply));
  }
}

absl::StatusOr<Result> Process::Run(const Assignment& assignment, absl::Duration limit) {
  const std::stop_token& stop = assignment.stop;
  absl::Status reader_error;
  absl::StatusOr<Result> result;
  {
    // The callback is gone before the process is reaped, so the pid cannot be another's.
    const std::stop_callback on_stop(stop, [this] { kill(pid_, SIGKILL); });
    result = Converse(assignment, absl::Now() + limit, reader_error);
  }
  if (result.ok() && !stop.stop_requested()) return result;

  const std::string ending = Terminate();
  if (stop.stop_requested()) return absl::CancelledError("the compile was cancelled");
  if (!reader_error.ok()) return reader_error;
  if (absl::IsDeadlineExceeded(result.status())) {
    return absl::DeadlineExceededError(absl::StrCat("the compile ran for longer than the limit of ",
                                                    absl::FormatDuration(limit),
                                                    " (cujitd --compile-timeout)"));
  }
  return absl::InternalError("the compiler crashed with " + ending);
}

}  // namespace cujit::worker
