#include "tests/support/fake_executor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "server/engine/job_files.h"

namespace cujit::testing {
namespace {

class Handle : public engine::Executor {
 public:
  explicit Handle(Executor& target) : target_(target) {}
  absl::StatusOr<engine::Execution> Execute(engine::JobFiles& files) override {
    return target_.Execute(files);
  }

 private:
  Executor& target_;
};

// A worker asks the engine for a file. The holder of a lease reads it by itself, and then tells.
absl::StatusOr<std::shared_ptr<const engine::File>> Read(engine::JobFiles& files,
                                                         const std::string& path) {
  if (!files.job().origin().lease) return files.Read(path);
  CUJIT_ASSIGN_OR_RETURN(auto file, files.job().provider()->Read(path));
  CUJIT_RETURN_IF_ERROR(files.Record(path, file));
  return file;
}

}  // namespace

absl::StatusOr<engine::Execution> FakeExecutor::Execute(engine::JobFiles& files) {
  engine::Job& job = files.job();
  const v1::Action& action = job.task().action;
  if (job.origin().lease) job.SetAwaitingProvider(true);
  {
    const MutexLock lock(mutex_);
    runs_.push_back(action.inputs(0).name());
  }
  CUJIT_RETURN_IF_ERROR(Pass(kBeforeReading, job));
  std::vector<std::string> texts;
  for (const std::string& path : action.arguments()) {
    CUJIT_ASSIGN_OR_RETURN(const auto file, Read(files, path));
    texts.push_back(file->text == nullptr ? "-" : file->text->data());
  }
  CUJIT_RETURN_IF_ERROR(Pass(kAfterReading, job));

  const MutexLock lock(mutex_);
  CUJIT_RETURN_IF_ERROR(failure_);
  engine::Execution execution{.repeats = repeats_};
  execution.outcome.set_log(log_);
  if (std::ranges::count(texts, "error") > 0) {
    execution.outcome.set_result_code(1);
    execution.outcome.set_error("it does not compile");
  } else {
    v1::Output& output = *execution.outcome.add_outputs();
    output.set_name("code");
    output.set_data(absl::StrCat(action.inputs(0).name(), "(", absl::StrJoin(texts, ","), ")"));
  }
  return execution;
}

absl::Status FakeExecutor::Pass(Point point, engine::Job& job) {
  const MutexLock lock(mutex_);
  const auto paused = paused_.insert(paused_.end(), {&job, point});
  changed_.notify_all();
  const bool resumed =
      changed_.wait(mutex_, job.stop_token(),
                    [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return pause_at_ != point; });
  paused_.erase(paused);
  return resumed ? absl::OkStatus() : absl::CancelledError("the job was stopped");
}

std::unique_ptr<engine::Executor> FakeExecutor::NewHandle() {
  return std::make_unique<Handle>(*this);
}

void FakeExecutor::PauseAt(Point point) {
  const MutexLock lock(mutex_);
  pause_at_ = point;
  changed_.notify_all();
}

void FakeExecutor::AwaitPaused(int count) {
  const MutexLock lock(mutex_);
  while (std::ranges::count(paused_, pause_at_, &Paused::point) < count) changed_.wait(mutex_);
}

void FakeExecutor::RenewLeases() {
  const MutexLock lock(mutex_);
  for (const Paused& paused : paused_) paused.job->SetAwaitingProvider(true);
}

void FakeExecutor::FailWith(absl::Status failure) {
  const MutexLock lock(mutex_);
  failure_ = std::move(failure);
}

void FakeExecutor::SetRepeats(engine::Repeats repeats) {
  const MutexLock lock(mutex_);
  repeats_ = repeats;
}

void FakeExecutor::SetLog(std::string log) {
  const MutexLock lock(mutex_);
  log_ = std::move(log);
}

std::vector<std::string> FakeExecutor::runs() {
  const MutexLock lock(mutex_);
  return runs_;
}

}  // namespace cujit::testing
