#include "server/executors/worker_executor.h"

namespace cujit::executors {
namespace {

v1::FileType TypeOf(cache::PathType type) {
  switch (type) {
    case cache::PATH_TYPE_ABSENT:
      return v1::FILE_TYPE_ABSENT;
    case cache::PATH_TYPE_REGULAR:
      return v1::FILE_TYPE_REGULAR;
    case cache::PATH_TYPE_DIRECTORY:
      return v1::FILE_TYPE_DIRECTORY;
    default:
      return v1::FILE_TYPE_UNREADABLE;
  }
}

}  // namespace

absl::StatusOr<worker::FileReply> ReadForWorker(engine::JobFiles& files, const std::string& path) {
  CUJIT_ASSIGN_OR_RETURN(const std::shared_ptr<const engine::File> found, files.Read(path));
  worker::FileReply reply;
  reply.set_from_node(files.IsNodePath(path));
  v1::File& file = *reply.mutable_file();
  file.set_type(TypeOf(found->state.type));
  file.set_device(found->state.device);
  file.set_inode(found->state.inode);
  if (found->text != nullptr) file.set_data(found->text->data());
  return reply;
}

engine::Execution ToExecution(worker::Result result) {
  return {std::move(*result.mutable_outcome()),
          result.doubtful() ? engine::Repeats::kInDoubt : engine::Repeats::kYes};
}

absl::StatusOr<worker::Result> WorkerExecutor::RunOnce(const worker::Job& job,
                                                       engine::JobFiles& files,
                                                       const worker::FileReader& read,
                                                       int attachment) {
  return pool_.Run(*setup_, {.job = job,
                             .reuse_class = tool_.ReuseClass(job.action()),
                             .read = read,
                             .stop = files.job().stop_token(),
                             .attachment = attachment});
}

absl::StatusOr<engine::Execution> WorkerTool::Run(WorkerExecutor& worker, engine::JobFiles& files) {
  worker::Job job;
  *job.mutable_action() = files.job().task().action;
  const auto read = [&](const std::string& path) { return ReadForWorker(files, path); };
  CUJIT_ASSIGN_OR_RETURN(worker::Result result, worker.RunOnce(job, files, read));
  return ToExecution(std::move(result));
}

}  // namespace cujit::executors
