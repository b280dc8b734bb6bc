#include "server/executors/caller_executor.h"

#include "absl/container/flat_hash_set.h"
#include "base/bytes.h"
#include "base/status.h"

namespace cujit::executors {
namespace {

constexpr int kMostOutputs = 1024;

absl::Status Check(const engine::Task& task, v1::Outcome& outcome) {
  absl::flat_hash_set<std::string_view> names;
  for (v1::Output& output : *outcome.mutable_outputs()) {
    if (!names.insert(output.name()).second)
      return absl::InvalidArgumentError("two outputs that were handed in have the same name");
    output.set_data(Flattened(output.data()));
  }
  if (names.size() > kMostOutputs) {
    return absl::ResourceExhaustedError(
        absl::StrCat("an outcome may have at most ", kMostOutputs, " outputs"));
  }
  outcome.DiscardUnknownFields();
  return task.tool.CheckOutcome(task.action, outcome);
}

}  // namespace

absl::Status CallerExecutor::RecordFiles(v1::HandIn& hand_in, engine::JobFiles& files) {
  for (v1::FileRead& row : *hand_in.mutable_files()) {
    CUJIT_ASSIGN_OR_RETURN(auto file, client_.Adopt(row.path(), *row.mutable_file()));
    CUJIT_RETURN_IF_ERROR(files.Record(row.path(), std::move(file)));
  }
  return absl::OkStatus();
}

absl::StatusOr<engine::Execution> CallerExecutor::Execute(engine::JobFiles& files) {
  engine::Job& job = files.job();
  v1::CompileWithFilesResponse lease;
  *lease.mutable_lease()->mutable_action() = job.task().action;
  lease.mutable_lease()->set_tool_absent(job.task().worker == nullptr);
  CUJIT_ASSIGN_OR_RETURN(const files::ClientFiles::Loan conversation, client_.LendConversation());

  // After a fault it reads on to the outcome, so that the client finds the error where it expects
  // an answer. Its messages no longer renew the lease then.
  absl::Status fault;
  for (const v1::CompileWithFilesResponse* message = &lease;; message = nullptr) {
    if (fault.ok()) job.SetAwaitingProvider(true);
    CUJIT_ASSIGN_OR_RETURN(v1::CompileWithFilesRequest reply, conversation->Exchange(message));
    if (!reply.has_hand_in())
      return absl::InvalidArgumentError("the holder of a lease must send `hand_in`");
    v1::HandIn& hand_in = *reply.mutable_hand_in();
    if (fault.ok()) fault = RecordFiles(hand_in, files);
    if (!hand_in.has_outcome()) continue;

    job.SetAwaitingProvider(false);
    CUJIT_RETURN_IF_ERROR(fault);
    CUJIT_RETURN_IF_ERROR(admit_(hand_in.outcome().ByteSizeLong()));
    CUJIT_RETURN_IF_ERROR(Check(job.task(), *hand_in.mutable_outcome()));
    return engine::Execution{std::move(*hand_in.mutable_outcome()), hand_in.do_not_store()
                                                                        ? engine::Repeats::kInDoubt
                                                                        : engine::Repeats::kYes};
  }
}

}  // namespace cujit::executors
