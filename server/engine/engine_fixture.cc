#include "server/engine/engine_fixture.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace cujit::engine {

EngineFixture::Client::Client(std::string user, uint64_t number)
    : requester{.user = std::move(user),
                .client = number,
                .stop = stop.get_token(),
                .files = files,
                .executor = &executor,
                .lease = kLease} {
  files->Write("a.h", "one");
}

Repeats EngineFixture::TestTool::RepeatsOf(const v1::Action& /*action*/,
                                           const JobFiles& files) const {
  return files.MentionsTime() ? Repeats::kNoTimeMacro : Repeats::kYes;
}

std::optional<cache::Key> EngineFixture::TestTool::FormerKey(const v1::Action& action) const {
  return cache::Key::OfMaterial(absl::Cord(action.inputs(0).name()));
}

bool EngineFixture::TestTool::IsSpoilt(const v1::Action& /*action*/,
                                       const cache::Entry& former) const {
  return former.outcome.log() == "spoilt";
}

Engine& EngineFixture::engine() { return engine_ ? *engine_ : engine_.emplace(options, clock); }

EngineFixture::TaskPtr EngineFixture::ForCaller(const std::string& name, const Paths& paths) {
  v1::Action action;
  action.set_tool(tool.name());
  action.add_inputs()->set_name(name);
  action.mutable_arguments()->Assign(paths.begin(), paths.end());
  auto task = std::make_shared<Task>(tool, std::move(action));
  task->open_to_callers = true;
  return task;
}

EngineFixture::TaskPtr EngineFixture::ForEither(const std::string& name, const Paths& paths) {
  TaskPtr task = ForCaller(name, paths);
  task->worker = worker.NewHandle();
  return task;
}

EngineFixture::TaskPtr EngineFixture::ForWorker(const std::string& name, const Paths& paths) {
  TaskPtr task = ForEither(name, paths);
  task->open_to_callers = false;
  return task;
}

std::string EngineFixture::Finish(Waiter& waiter) {
  const absl::StatusOr<Answer> answer = waiter.Wait();
  engine().Flush();
  if (!answer.ok())
    return absl::StrCat(absl::StatusCodeToString(answer.status().code()), ": ",
                        answer.status().message());
  const v1::Output* code = answer->entry->FindOutput("code");
  return absl::StrCat(answer->source == v1::CACHE_OUTCOME_HIT      ? "hit "
                      : answer->source == v1::CACHE_OUTCOME_JOINED ? "joined "
                                                                   : "miss ",
                      code == nullptr ? answer->entry->outcome.error() : std::string(code->data()));
}

std::string EngineFixture::Ask(Client& client, const TaskPtr& task) {
  Waiter waiter(engine(), task, client.requester);
  return Finish(waiter);
}

std::future<std::string> EngineFixture::AskOnAThread(Client& client, const TaskPtr& task) {
  engine();  // Two threads must not both make it.
  return std::async(std::launch::async, [this, &client, task] { return Ask(client, task); });
}

std::unique_ptr<Waiter> EngineFixture::Start(Client& client, const TaskPtr& task) {
  auto waiter = std::make_unique<Waiter>(engine(), task, client.requester);
  EXPECT_EQ(waiter->Start(), absl::OkStatus());
  return waiter;
}

std::unique_ptr<Waiter> EngineFixture::OccupyAWorker() {
  const TaskPtr task = ForWorker("occupier");
  task->worker = occupier_.executor.NewHandle();
  occupier_.executor.PauseAt(FakeExecutor::kBeforeReading);
  std::unique_ptr<Waiter> waiter = Start(occupier_, task);
  occupier_.executor.AwaitPaused();
  return waiter;
}

cache::EntryPtr EngineFixture::EntryOf(const std::string& output, const std::string& header,
                                       const std::string& log) {
  cache::ManifestRecord record;
  *record.add_client() =
      cache::PathListing().Record("a.h", {cache::PATH_TYPE_REGULAR, cache::Digest::Of(header)});
  v1::Outcome outcome;
  outcome.set_log(log);
  v1::Output& code = *outcome.add_outputs();
  code.set_name("code");
  code.set_data(output);
  return cache::Entry::Of(cache::Manifest::Of(std::move(record)), std::move(outcome));
}

}  // namespace cujit::engine
