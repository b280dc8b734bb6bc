#include "server/api/compilation.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/api/absent_folder.h"
#include "server/api/details.h"
#include "server/api/labels.h"
#include "server/api/request_reader.h"
#include "server/api/step_report.h"
#include "server/executors/worker_executor.h"
#include "server/plan/planner.h"
#include "server/plan/verbatim.h"

namespace cujit::api {
namespace {

namespace cuda = tools::cuda;

bool IsPassThrough(const engine::Task& task) {
  return cuda::BackendOf(task.action.tool()) == v1::BACKEND_NONE;
}

}  // namespace

Compilation::Compilation(Daemon& daemon, std::shared_ptr<const v1::CompileRequest> request,
                         Call call)
    : daemon_(daemon),
      request_(std::move(request)),
      call_(std::move(call)),
      start_(absl::Now()),
      caller_(daemon, call_, request_->has_verbatim(),
              request_->has_verbatim() ? absl::Seconds(call_.lease_seconds) : absl::ZeroDuration(),
              PatienceOf(request_->max_queue_seconds()), request_->priority()) {}

// From the request to a plan.

absl::Status Compilation::ReadGoalOnce() {
  if (goal_) return goal_->status();
  CUJIT_RETURN_IF_ERROR(Require(Peer::kUser, call_.peer));
  if (request_->inputs().empty()) return absl::InvalidArgumentError("the request has no inputs");
  CUJIT_RETURN_IF_ERROR(goal_.emplace(ReadGoal(daemon_, *request_, request_)).status());
  std::vector<plan::Unit>& units = (*goal_)->units;
  for (int i = 0; i < request_->inputs_size(); ++i) {
    if (!request_->inputs(i).folder_absent() || needs_real_names_) continue;
    std::string name = NameInAbsentFolder(units[i].name);
    // Internal symbols are told apart by the name of their unit.
    if (std::ranges::count(units, name, &plan::Unit::name) > 0) continue;
    real_names_.emplace_back(name, std::exchange(units[i].name, name));
  }
  return absl::OkStatus();
}

toolkit::Registry::Query Compilation::ToolkitQuery() const {
  toolkit::Registry::Query query{.choice = request_->toolkit(), .trusted = call_.peer.trusted};
  if (request_->verbatim().has_nvrtc())
    query.build = toolkit::Registry::Build::Of(request_->verbatim().nvrtc());
  return query;
}

absl::StatusOr<plan::Plan> Compilation::MakePlan(toolkit::Registry::Found inventory) {
  plan::Goal& goal = **goal_;
  if (request_->has_verbatim()) {
    if (inventory.ok()) return plan::PlanVerbatim(goal, *std::move(inventory));
    const bool caller_has_it =
        caller_.requester().executor != nullptr && !request_->verbatim().nvrtc().version().empty();
    return caller_has_it ? plan::PlanVerbatimForCaller(goal) : inventory.status();
  }
  CUJIT_ASSIGN_OR_RETURN(const plan::Node node, ViewNode(daemon_, std::move(inventory)));
  if (plan::IsFinishedCubin(goal)) {
    DefaultTargetIfAny(node, goal.settings.target);
  } else if (!goal.settings.target) {
    CUJIT_ASSIGN_OR_RETURN(goal.settings.target, toolkit::TargetOfGpus(node.gpus()));
  }
  return plan::MakePlan(goal, node);
}

absl::Status Compilation::PlanOnce(std::optional<toolkit::Registry::Found> inventory) {
  if (plan_) return plan_->status();
  CUJIT_RETURN_IF_ERROR(ReadGoalOnce());
  plan_ = MakePlan(inventory ? *std::move(inventory) : daemon_.registry.Get(ToolkitQuery()));
  if (plan_->ok()) steps_.resize((*plan_)->steps.size());
  return plan_->status();
}

void Compilation::DropPlan() {
  steps_.clear();
  plan_.reset();
  real_names_.clear();
  goal_.reset();
}

bool Compilation::TryMemory() {
  // NoteInRun may wait for the disk or the client.
  if (request_->inputs_size() != 1 || !request_->inputs(0).has_data() || !call_.run.empty())
    return false;
  if (!ReadGoalOnce().ok()) return true;
  const plan::Goal& goal = **goal_;
  if (!request_->has_verbatim() && !plan::IsLoneCompile(goal)) return false;
  std::optional<toolkit::Registry::Found> inventory = daemon_.registry.Peek(ToolkitQuery());
  if (!inventory) return false;
  if (inventory->ok() && !request_->has_verbatim() && !goal.settings.target &&
      !daemon_.registry.PeekGpus((**inventory)->driver))
    return false;
  if (!PlanOnce(std::move(inventory)).ok()) return true;
  // A renamed source may have to be planned again, which could wait.
  return WaiterOf(0).TryMemory() && real_names_.empty();
}

bool Compilation::TryThisNode() {
  if (!PlanOnce().ok()) return true;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (!MakeTask(i)) continue;  // It follows a step that has failed.
    steps_[i].answer.entry = WaiterOf(i).TryThisNode();
    if (steps_[i].answer.entry == nullptr) return false;
  }
  return real_names_.empty();
}

// From a step to its outcome.

bool Compilation::MakeTask(size_t index) {
  if (steps_[index].task != nullptr) return true;
  const plan::Plan& plan = **plan_;
  plan::Step& step = (*plan_)->steps[index];
  engine::Repeats repeats = plan.timed ? engine::Repeats::kNoTimings : engine::Repeats::kYes;
  for (const plan::Step::Feed& feed : step.feeds) {
    const engine::Answer& earlier = steps_[feed.step].answer;
    const v1::Output* code =
        earlier.entry == nullptr ? nullptr : earlier.entry->FindOutput(cuda::kCode);
    if (code == nullptr) return false;
    step.action.mutable_inputs(feed.input)->set_data(code->data());
    step.action.mutable_inputs(feed.input)->set_digest(code->digest());
    if (repeats == engine::Repeats::kYes) repeats = earlier.repeats;
  }
  executors::WorkerTool& tool = daemon_.tools.BuiltIn(step.action.tool());
  const auto task = std::make_shared<engine::Task>(tool, std::move(step.action));
  task->repeats = repeats;
  task->open_to_callers = request_->has_verbatim();
  if (step.setup != nullptr) {
    task->worker = std::make_unique<executors::WorkerExecutor>(
        daemon_.workers, tool, std::shared_ptr<const worker::Setup>(plan.inventory, step.setup));
  }
  if (!step.mounts.empty()) {
    task->node_files = std::make_shared<files::NodeFiles>(
        request_->list_toolkit_headers() ? step.mounts : std::move(step.mounts),
        daemon_.node_digests, daemon_.watch);
  }
  steps_[index].task = task;
  return true;
}

engine::Waiter& Compilation::WaiterOf(size_t index) {
  Progress& step = steps_[index];
  if (step.waiter == nullptr && MakeTask(index)) {
    step.waiter = std::make_unique<engine::Waiter>(daemon_.engine, step.task, caller_.requester());
    step.waiter->BeforeMiss([this, index] { return BeforeMiss(index); });
  }
  return *step.waiter;
}

absl::StatusOr<bool> Compilation::BeforeMiss(size_t index) {
  MovedHeaders moved = MovedHeadersOf(index);
  CUJIT_ASSIGN_OR_RETURN(const bool adopted, moved.Adopt());
  Progress& step = steps_[index];
  if (!adopted)
    step.miss_reasons = daemon_.history.ExplainInWords(*step.task, caller_.requester(),
                                                       moved.OriginsOfCopies(daemon_.disk));
  return adopted;
}

MovedHeaders Compilation::MovedHeadersOf(size_t index) {
  return {daemon_.engine, *steps_[index].task, caller_.requester()};
}

absl::StatusOr<cache::EntryPtr> Compilation::Find(const engine::Task& task) {
  const engine::Requester& requester = caller_.requester();
  return engine::Lookup(daemon_.engine.tiers(), task, *requester.files, requester.user)
      .OnThisNode();
}

// A finished cubin is its own result, and is stored so that it can be fetched by its digest.
absl::StatusOr<engine::Answer> Compilation::PassThrough(const engine::Task& task) {
  CUJIT_ASSIGN_OR_RETURN(cache::EntryPtr entry, Find(task));
  if (entry != nullptr) return engine::Answer{std::move(entry)};
  v1::Outcome outcome;
  v1::Output& code = *outcome.add_outputs();
  code.set_name(cuda::kCode);
  code.set_data(std::string(task.action.inputs(0).data()));  // A copy, to let go of the request.
  const auto manifest = cache::Manifest::Of({});
  cache::Label label = LabelOf(task, task.key, *manifest, outcome, call_.peer.user);
  entry = cache::Entry::Of(manifest, std::move(outcome), call_.peer.uid, std::move(label));
  stored_ = daemon_.engine.Publish(task.key, entry);
  return engine::Answer{std::move(entry), v1::CACHE_OUTCOME_MISS};
}

void Compilation::NoteInRun(size_t index) {
  const Progress& step = steps_[index];
  if (call_.run.empty() || step.answer.repeats != engine::Repeats::kYes) return;
  daemon_.runs.Note(call_, step.task->key, *step.answer.entry);
  // So that the export also serves where the same headers lie in another folder.
  MovedHeaders moved = MovedHeadersOf(index);
  std::optional<MovedHeaders::Copy> copy = moved.FindCopy().value_or(std::nullopt);
  if (!copy) {
    // What came from another node has none. If a client may have made it, the copy is this user's.
    const cache::Key& key = step.task->key;
    const bool by_a_worker = !step.task->open_to_callers || call_.peer.user.empty();
    moved.KeepCopy(by_a_worker ? key : key.For(call_.peer.user), *step.answer.entry);
    copy = moved.FindCopy().value_or(std::nullopt);
  }
  if (copy) daemon_.runs.Note(call_, copy->key, *copy->entry);
}

void Compilation::NoteUploadsInRun() {
  for (const v1::Input& input : request_->inputs()) {
    if (call_.run.empty() || !input.has_digest()) continue;
    const cache::Key key = Daemon::KeyOfUpload(*cache::Digest::FromHex(input.digest()));
    const auto has_it = [&](cache::RecordTier* tier) { return !tier->Candidates(key).empty(); };
    if (std::ranges::any_of(daemon_.record_tiers, has_it))
      daemon_.runs.Note(call_, key, {cache::Manifest::Of({})});
  }
}

void Compilation::ReportDetails(v1::CompileResponse& reply) const {
  const std::vector<plan::Step>& steps = (*plan_)->steps;
  HeaderLists headers(reply);
  // The steps run stage by stage, so those with no entry are not all at the end.
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps_[i].answer.entry == nullptr) continue;
    const cache::Manifest& manifest = *steps_[i].answer.entry->manifest;
    headers.AddClients(manifest);
    if (request_->list_toolkit_headers()) headers.AddToolkits(manifest, steps[i].mounts);
  }
  if (reply.kind() == v1::KIND_CUBIN) ReportKernels(*steps_.back().answer.entry, reply);
  if (reply.kind() != v1::KIND_FATBIN) return;
  for (const plan::Step::Feed& feed : steps.back().feeds)
    ReportKernels(*steps_[feed.step].answer.entry, reply);
}

absl::StatusOr<v1::CompileResponse> Compilation::RunSteps() {
  const std::vector<plan::Step>& steps = (*plan_)->steps;
  v1::CompileResponse reply;
  size_t last = 0;
  for (int stage = 0; stage <= steps.back().stage && reply.error().empty(); ++stage) {
    // All of a stage's jobs start before any is waited for, so that they run side by side.
    for (size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].stage != stage) continue;
      engine::Waiter& waiter = WaiterOf(i);
      CUJIT_RETURN_IF_ERROR(CheckRenaming(waiter.task().action));
      if (steps.size() > 1 && !IsPassThrough(waiter.task())) CUJIT_RETURN_IF_ERROR(waiter.Start());
    }
    for (size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].stage != stage) continue;
      const engine::Task& task = *steps_[i].task;
      engine::Answer& answer = steps_[i].answer;
      CUJIT_ASSIGN_OR_RETURN(answer, IsPassThrough(task) ? PassThrough(task) : WaiterOf(i).Wait());
      CUJIT_RETURN_IF_ERROR(CheckRenaming(task.action, *answer.entry->manifest));
      if (const cache::Key* key = WaiterOf(i).KeyOfNewEntry())
        MovedHeadersOf(i).KeepCopy(*key, *answer.entry);
      NoteInRun(i);
      ReportStep(steps[i], task.action, answer, call_.conversation != nullptr, reply);
      if (answer.source == v1::CACHE_OUTCOME_MISS)
        reply.mutable_steps()->rbegin()->mutable_miss_reasons()->Swap(&steps_[i].miss_reasons);
      if (reply.name().empty()) reply.set_name(NameOf(task, *answer.entry));
      last = i;
    }
  }
  ReportResult(*steps_[last].answer.entry, request_->omit_binary(), reply);
  if (!request_->has_verbatim()) ReportDetails(reply);
  NoteUploadsInRun();
  RestoreNames(reply);
  if (reply.success())
    reply.set_stored(stored_ && WaiterOf(last).IsStored(!request_->reply_before_storing()));
  return reply;
}

absl::StatusOr<v1::ExplainResponse> Compilation::ExplainSteps() {
  const std::vector<plan::Step>& steps = (*plan_)->steps;
  daemon_.engine.Flush();
  v1::ExplainResponse reply;
  for (size_t i = 0; i < steps.size(); ++i) {
    const bool has_inputs = MakeTask(i);
    v1::ExplainedStep& explained = *reply.add_steps();
    v1::Step& described = *explained.mutable_step() =
        DescribeStep(steps[i], has_inputs ? steps_[i].task->action : steps[i].action);
    described.set_cache(v1::CACHE_OUTCOME_MISS);
    if (!has_inputs) {
      explained.add_differences()->set_reason(v1::MISS_REASON_EARLIER_STEP);
      continue;
    }
    const engine::Task& task = *steps_[i].task;
    CUJIT_RETURN_IF_ERROR(CheckRenaming(task.action));
    CUJIT_ASSIGN_OR_RETURN(cache::EntryPtr entry, Find(task));
    if (entry == nullptr && MovedHeadersOf(i).Adopt().value_or(false)) {
      CUJIT_ASSIGN_OR_RETURN(entry, Find(task));
    }
    if (entry == nullptr) {
      for (v1::Difference& difference : daemon_.history.Explain(
               task, caller_.requester(), MovedHeadersOf(i).OriginsOfCopies(daemon_.disk)))
        *explained.add_differences() = std::move(difference);
      continue;
    }
    CUJIT_RETURN_IF_ERROR(CheckRenaming(task.action, *entry->manifest));
    steps_[i].answer = {entry};
    described.set_cache(v1::CACHE_OUTCOME_HIT);
    described.set_result_code(entry->outcome.result_code());
    if (const v1::Output* code = entry->FindOutput(cuda::kCode))
      described.set_digest(absl::BytesToHexString(code->digest()));
  }
  reply.set_digest(reply.steps().rbegin()->step().digest());
  reply.set_hit(!reply.digest().empty());
  return reply;
}

template <typename Reply>
absl::StatusOr<Reply> Compilation::WithPlan(absl::StatusOr<Reply> (Compilation::*use)()) {
  bool toolkit_changed = false;
  while (true) {
    const bool had_real_names = needs_real_names_;
    const absl::Status planned = PlanOnce();
    absl::StatusOr<Reply> reply = planned.ok() ? (this->*use)() : planned;
    if (IsRejection(reply.status())) {
      const absl::Status verdict = reply.status();
      reply.emplace().set_error(verdict.message());
    }
    if (!absl::IsAborted(reply.status())) return reply;
    if (needs_real_names_ == had_real_names) {  // A toolkit was upgraded under this request.
      if (std::exchange(toolkit_changed, true))
        return absl::UnavailableError(reply.status().message());
      daemon_.registry.Forget();
    }
    DropPlan();
  }
}

absl::StatusOr<v1::CompileResponse> Compilation::Run() {
  absl::StatusOr<v1::CompileResponse> reply = WithPlan(&Compilation::RunSteps);
  steps_.clear();  // It leaves the jobs that it still waits for.
  const double seconds = absl::ToDoubleSeconds(absl::Now() - start_);
  if (reply.ok()) reply->mutable_timings()->set_total_seconds(seconds);

  const v1::CompileResponse& verdict =
      reply.ok() ? *reply : v1::CompileResponse::default_instance();
  const bool named = !request_->inputs().empty() && !request_->inputs(0).name().empty();
  daemon_.options.on_answered(
      {.peer = call_.peer,
       .name = named ? request_->inputs(0).name() : request_->options().name(),
       .inputs = request_->inputs_size(),
       .status = reply.status(),
       .reply = reply.ok() ? &*reply : nullptr,
       .outcome = daemon_.counters.Count(reply.status(), verdict.success(), verdict.cache(),
                                         verdict.timings().compile_seconds()),
       .cached = verdict.cache() == v1::CACHE_OUTCOME_HIT,
       .seconds = seconds});
  return reply;
}

absl::StatusOr<v1::ExplainResponse> Compilation::Explain() {
  return WithPlan(&Compilation::ExplainSteps);
}

// Sources in an absent folder.

absl::Status Compilation::CheckRenaming(const v1::Action& action) {
  for (const auto& [name, real_name] : real_names_) {
    if (action.inputs(0).name() != name || cuda::KindOf(action.inputs(0)) != v1::KIND_SOURCE ||
        !MayIncludeItselfUnseen(action, real_name))
      continue;
    needs_real_names_ = true;
    return absl::AbortedError("the source may include itself");
  }
  return absl::OkStatus();
}

absl::Status Compilation::CheckRenaming(const v1::Action& action, const cache::Manifest& manifest) {
  if (!IsUnder(action.inputs(0).name(), kAbsentFolder)) return absl::OkStatus();
  // Earlier clients rename a source by themselves, so its real name is not known here. A drop-in
  // that is refused compiles by itself, which makes it safe to doubt more.
  const bool renamed_here = !real_names_.empty();
  if (!HasHeaderOfItsName(action) &&
      !SoughtItsOwnName(action, manifest, !renamed_here && !request_->has_verbatim()))
    return absl::OkStatus();
  needs_real_names_ = renamed_here;
  if (renamed_here) return absl::AbortedError("the source may include itself");
  return Rejection(absl::StrCat(
      action.inputs(0).name(),
      " includes a file of its own name, which may be meant to be itself. Send its real name, with "
      "folder_absent, as newer clients do."));
}

void Compilation::RestoreNames(v1::CompileResponse& reply) const {
  if (real_names_.empty()) return;
  absl::StrReplaceAll(real_names_, reply.mutable_log());
  if (!reply.error().empty()) absl::StrReplaceAll(real_names_, reply.mutable_error());
}

}  // namespace cujit::api
