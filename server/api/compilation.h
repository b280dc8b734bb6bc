#ifndef CUJIT_SERVER_API_COMPILATION_H_
#define CUJIT_SERVER_API_COMPILATION_H_

#include <memory>
#include <optional>
#include <vector>

#include "server/api/caller.h"
#include "server/api/moved_headers.h"
#include "server/engine/waiter.h"
#include "server/plan/plan.h"

namespace cujit::api {

// One CompileRequest on its way to a reply. It is read into a plan::Goal, planned into steps, and
// each step becomes an engine::Task, which is keyed. All that happens once, whichever of these
// methods gets to it first. For one thread at a time.
class Compilation {
 public:
  // Jobs share the request's bytes, and may outlive the call.
  Compilation(Daemon& daemon, std::shared_ptr<const v1::CompileRequest> request, Call call);

  // Optional, and never waits. True if the answer is in memory, so that Run will not wait either.
  bool TryMemory();
  // Optional. True if this node has the outcome of every step, so that Run will wait for no job.
  bool TryThisNode();

  // One of these is called, once. The statuses are those of proto/cujit/v1/services.proto.
  absl::StatusOr<v1::CompileResponse> Run();
  // Looks each step up, and runs none.
  absl::StatusOr<v1::ExplainResponse> Explain();

 private:
  // How far one step of the plan has come.
  struct Progress {
    std::shared_ptr<const engine::Task> task;
    std::unique_ptr<engine::Waiter> waiter;
    engine::Answer answer;
    // Found before its job starts, since the job's own entry would then be the nearest.
    History::Sentences miss_reasons;
  };

  absl::Status ReadGoalOnce();
  toolkit::Registry::Query ToolkitQuery() const;
  absl::StatusOr<plan::Plan> MakePlan(toolkit::Registry::Found inventory);
  absl::Status PlanOnce(std::optional<toolkit::Registry::Found> inventory = std::nullopt);
  void DropPlan();

  // False if a step that feeds it has no output.
  bool MakeTask(size_t index);
  engine::Waiter& WaiterOf(size_t index);
  // Says whether the cache has the step's outcome after all. If not, it notes why.
  absl::StatusOr<bool> BeforeMiss(size_t index);
  MovedHeaders MovedHeadersOf(size_t index);
  absl::StatusOr<engine::Answer> PassThrough(const engine::Task& task);
  absl::StatusOr<cache::EntryPtr> Find(const engine::Task& task);
  void NoteInRun(size_t index);
  void NoteUploadsInRun();

  void ReportDetails(v1::CompileResponse& reply) const;
  absl::StatusOr<v1::CompileResponse> RunSteps();
  absl::StatusOr<v1::ExplainResponse> ExplainSteps();
  // Calls one of those two, and again if the plan turns out not to hold.
  template <typename Reply>
  absl::StatusOr<Reply> WithPlan(absl::StatusOr<Reply> (Compilation::*use)());

  // See absent_folder.h. Both are ABORTED if the real names are needed.
  absl::Status CheckRenaming(const v1::Action& action);
  absl::Status CheckRenaming(const v1::Action& action, const cache::Manifest& manifest);
  void RestoreNames(v1::CompileResponse& reply) const;

  Daemon& daemon_;
  const std::shared_ptr<const v1::CompileRequest> request_;
  const Call call_;
  const absl::Time start_;
  Caller caller_;

  std::optional<absl::StatusOr<plan::Goal>> goal_;
  // The real name of each unit that has been renamed, by the name that it has now.
  std::vector<std::pair<std::string, std::string>> real_names_;
  bool needs_real_names_ = false;
  std::optional<absl::StatusOr<plan::Plan>> plan_;
  std::vector<Progress> steps_;
  bool stored_ = true;
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_COMPILATION_H_
