#include "server/worker/serve_caller.h"

#include <sys/mman.h>
#include <unistd.h>

#include "absl/container/flat_hash_map.h"
#include "client/common/disk.h"
#include "client/common/file_message.h"
#include "cujit/v1/local.pb.h"
#include "proto/framing.h"
#include "server/worker/job_runner.h"

namespace cujit::worker {
namespace {

// Puts what the libraries print where TakeConsole finds it.
bool CaptureConsole() {
  const int console = memfd_create("console", 0);
  return dup2(console, STDOUT_FILENO) >= 0 && dup2(console, STDERR_FILENO) >= 0;
}

void SendHandIn(FrameSocket& socket, v1::HandIn hand_in) {
  v1::LocalRequest request;
  *request.mutable_compile_with_files()->mutable_hand_in() = std::move(hand_in);
  if (!SendMessage(socket, request).ok()) _exit(1);
}

}  // namespace

int ServeCaller(BackendLoader load, const std::string& library,
                const std::optional<std::vector<std::string>>& roots) {
  FrameSocket socket(kSocket);
  v1::LocalResponse lease;
  if (!CaptureConsole() || !ReceiveMessage(socket, lease).ok()) return 1;
  Job job;
  *job.mutable_action() = lease.compile_with_files().lease().action();
  LibraryPath wanted;
  wanted.set_tool(job.action().tool());
  wanted.set_path(library);
  const absl::StatusOr<std::unique_ptr<Backend>> backend = load(wanted, {});
  // The library may have been replaced since the program named its build.
  if (!backend.ok() || (*backend)->Describe(false).build_id() != job.action().tool_build() ||
      !(*backend)->Prepare().ok())
    return 1;
  SendHandIn(socket, {});  // It tells the drop-in that a worker can run here.

  // Each file is handed in as it is read, so that requests with other files need not wait.
  absl::flat_hash_map<std::string, FileReply> replies;
  const auto read = [&](const std::string& path) {
    const auto [reply, first_time] = replies.try_emplace(path);
    if (!first_time) return reply->second;
    common::Disk disk("");
    if (roots) disk.Restrict(*roots);
    *reply->second.mutable_file() = common::ToMessage(disk.Read(path));
    if (reply->second.file().type() == v1::FILE_TYPE_REFUSED) _exit(1);
    v1::HandIn hand_in;
    v1::FileRead& row = *hand_in.add_files();
    row.set_path(path);
    *row.mutable_file() = reply->second.file();
    SendHandIn(socket, std::move(hand_in));
    return reply->second;
  };
  Result result = RunJob(**backend, job, /*attachment=*/-1, read);

  v1::HandIn last;
  *last.mutable_outcome() = std::move(*result.mutable_outcome());
  last.set_do_not_store(result.doubtful());
  SendHandIn(socket, std::move(last));
  return 0;
}

}  // namespace cujit::worker
