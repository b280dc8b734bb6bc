#include "server/engine/execution.h"

#include <algorithm>
#include <list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace cujit::engine {
namespace {

std::string Explain(const plan::Step& step, const StepOutcome& outcome, const Call& call) {
  const auto mentions = [&](std::string_view text) {
    return absl::StrContainsIgnoreCase(outcome.error, text) ||
           absl::StrContainsIgnoreCase(outcome.result.log, text);
  };
  if (mentions("undefined") || mentions("unresolved") || mentions("no input defines")) {
    return step.advice.empty()
               ? outcome.error
               : absl::StrCat(outcome.error, ".", absl::StripTrailingAsciiWhitespace(step.advice));
  }
  if (call.ask_client == nullptr && outcome.asked_client && mentions("open source file")) {
    return outcome.error +
           ". Compile sees none of the client's files: put headers in the request, or call "
           "CompileWithFiles.";
  }
  return outcome.error;
}

void Report(const plan::Step& step, const StepOutcome& outcome, const Call& call,
            v1::CompileResponse& reply) {
  v1::Step& described = *reply.add_steps() = DescribeStep(step);
  described.set_cache(outcome.cache);
  described.set_result_code(outcome.result_code);
  reply.mutable_log()->append(outcome.result.log);
  if (reply.cache() != v1::CACHE_OUTCOME_MISS && outcome.cache != v1::CACHE_OUTCOME_HIT)
    reply.set_cache(outcome.cache);
  v1::Timings& timings = *reply.mutable_timings();
  timings.set_queue_seconds(timings.queue_seconds() + outcome.queue_seconds);
  timings.set_compile_seconds(timings.compile_seconds() + outcome.result.compile_seconds);
  if (reply.error().empty()) reply.set_backend(step.job.backend());
  if (!outcome.error.empty()) {
    if (reply.error().empty()) reply.set_error(Explain(step, outcome, call));
    return;
  }
  described.set_digest(outcome.result.artifact->digest.Hex());
  for (size_t i = 0; i < outcome.result.lowered_names.size(); ++i) {
    v1::LoweredName& name = *reply.add_lowered_names();
    name.set_expression(step.job.inputs(0).name_expressions(static_cast<int>(i)));
    name.set_symbol(outcome.result.lowered_names[i]);
  }
}

}  // namespace

v1::Step DescribeStep(const plan::Step& step) {
  v1::Step described;
  described.set_backend(step.job.backend());
  described.set_toolkit(step.toolkit_id);
  described.set_output(step.job.output());
  *described.mutable_flags() = step.job.flags();
  for (const worker::JobInput& input : step.job.inputs()) described.add_inputs(input.name());
  return described;
}

absl::StatusOr<v1::CompileResponse> Execute(const plan::Task& task, plan::Plan plan,
                                            Scheduler& scheduler, const Call& call) {
  const auto files = std::make_shared<ClientFiles>(call.ask_client);
  std::vector<StepOutcome> outcomes(plan.steps.size());
  v1::CompileResponse reply;
  reply.set_cache(v1::CACHE_OUTCOME_HIT);

  const int last_stage = plan.steps.back().stage;
  for (int stage = 0; stage <= last_stage && reply.error().empty(); ++stage) {
    std::list<std::pair<size_t, Scheduler::Ticket>> tickets;
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      if (plan.steps[i].stage != stage) continue;
      Volatility volatility = task.settings.timed ? Volatility::kTimed : Volatility::kNone;
      std::vector<plan::Content> inputs;
      for (const plan::Feed& feed : plan.steps[i].feeds) {
        inputs.push_back(feed.content);
        if (feed.step < 0) continue;
        const auto& artifact = outcomes[feed.step].result.artifact;
        inputs.back() = {artifact->bytes, artifact, artifact->digest};
        volatility = std::max(volatility, outcomes[feed.step].volatility);
      }
      tickets.emplace_back(std::piecewise_construct, std::tuple(i),
                           std::forward_as_tuple(scheduler, std::move(plan.steps[i]),
                                                 std::move(inputs), volatility, files));
      CUJIT_RETURN_IF_ERROR(tickets.back().second.Begin(call.may_wait));
    }
    for (auto& [index, ticket] : tickets) {
      CUJIT_ASSIGN_OR_RETURN(outcomes[index], ticket.Await(call.stop));
      Report(ticket.step(), outcomes[index], call, reply);
    }
  }
  if (!reply.error().empty()) {
    reply.clear_lowered_names();
    return reply;
  }

  const cache::Artifact& artifact = *outcomes.back().result.artifact;
  reply.set_success(true);
  reply.set_kind(task.settings.output);
  reply.set_size(artifact.bytes.size());
  reply.set_digest(reply.steps().rbegin()->digest());
  reply.set_stored(outcomes.back().stored);
  if (!task.request.omit_binary()) reply.set_binary(artifact.bytes);
  return reply;
}

}  // namespace cujit::engine
