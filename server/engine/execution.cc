#include "server/engine/execution.h"

#include <algorithm>
#include <list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "server/engine/ticket.h"
#include "server/formats/cubin.h"
#include "server/formats/ltoir.h"

namespace cujit::engine {
namespace {

// Nothing if a step that feeds it has no output.
std::optional<std::vector<plan::Content>> InputsOf(const plan::Step& step,
                                                   const std::vector<StepOutcome>& outcomes,
                                                   Volatility& volatility) {
  std::vector<plan::Content> inputs;
  for (const plan::Feed& feed : step.feeds) {
    inputs.push_back(feed.content);
    if (feed.step < 0) continue;
    const auto& artifact = outcomes[feed.step].result.artifact;
    if (artifact == nullptr) return std::nullopt;
    inputs.back() = {artifact->bytes, artifact, artifact->digest};
    volatility = std::max(volatility, outcomes[feed.step].volatility);
  }
  return inputs;
}

// Of what a verbatim job has made.
v1::Kind KindOf(std::string_view bytes) {
  return formats::LooksLikeCubin(bytes)   ? v1::KIND_CUBIN
         : formats::LooksLikeLtoIr(bytes) ? v1::KIND_LTOIR
                                          : v1::KIND_PTX;
}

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

absl::StatusOr<v1::ExplainResponse> Rehearse(Execution execution) {
  std::vector<plan::Step>& steps = execution.plan.steps;
  std::vector<StepOutcome> outcomes(steps.size());
  v1::ExplainResponse reply;
  for (size_t i = 0; i < steps.size(); ++i) {
    v1::ExplainedStep& explained = *reply.add_steps();
    v1::Step& described = *explained.mutable_step() = DescribeStep(steps[i]);
    described.set_cache(v1::CACHE_OUTCOME_MISS);
    Volatility volatility = Volatility::kNone;
    std::optional<std::vector<plan::Content>> inputs = InputsOf(steps[i], outcomes, volatility);
    if (!inputs) {
      explained.add_differences()->set_reason(v1::MISS_REASON_EARLIER_STEP);
      continue;
    }
    Ticket ticket(execution.scheduler, execution.call, std::move(steps[i]), *std::move(inputs),
                  volatility, execution.files);
    CUJIT_ASSIGN_OR_RETURN(std::optional<cache::Result> hit, ticket.Find());
    if (hit) {
      described.set_cache(v1::CACHE_OUTCOME_HIT);
      described.set_digest(hit->artifact->digest.Hex());
      outcomes[i].result = *std::move(hit);
    } else {
      for (v1::Difference& difference : ticket.ExplainMiss())
        *explained.add_differences() = std::move(difference);
    }
  }
  reply.set_digest(reply.steps().rbegin()->step().digest());
  reply.set_hit(!reply.digest().empty());
  return reply;
}

absl::StatusOr<v1::CompileResponse> Execute(Execution execution) {
  auto& [request, plan, scheduler, call, files] = execution;
  const absl::Duration queue_limit =
      request.max_queue_seconds() == 0
          ? absl::InfiniteDuration()
          : std::min(absl::Seconds(request.max_queue_seconds()), absl::Hours(24));
  const v1::Kind kind = plan.steps.back().job.output();
  std::vector<StepOutcome> outcomes(plan.steps.size());
  v1::CompileResponse reply;
  reply.set_cache(v1::CACHE_OUTCOME_HIT);

  const int last_stage = plan.steps.back().stage;
  for (int stage = 0; stage <= last_stage && reply.error().empty(); ++stage) {
    std::list<std::pair<size_t, Ticket>> tickets;
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      if (plan.steps[i].stage != stage) continue;
      Volatility volatility = plan.timed ? Volatility::kTimed : Volatility::kNone;
      std::vector<plan::Content> inputs = *InputsOf(plan.steps[i], outcomes, volatility);
      tickets.emplace_back(std::piecewise_construct, std::tuple(i),
                           std::forward_as_tuple(scheduler, call, std::move(plan.steps[i]),
                                                 std::move(inputs), volatility, files));
      CUJIT_RETURN_IF_ERROR(tickets.back().second.Begin());
    }
    for (auto& [index, ticket] : tickets) {
      CUJIT_ASSIGN_OR_RETURN(outcomes[index], ticket.Await(queue_limit));
      Report(ticket.step(), outcomes[index], call, reply);
    }
  }
  if (!reply.error().empty()) {
    reply.clear_lowered_names();
    return reply;
  }

  const cache::Artifact& artifact = *outcomes.back().result.artifact;
  reply.set_success(true);
  reply.set_kind(kind != v1::KIND_UNSPECIFIED ? kind : KindOf(artifact.bytes));
  reply.set_size(artifact.bytes.size());
  reply.set_digest(reply.steps().rbegin()->digest());
  reply.set_stored(outcomes.back().stored);
  if (request.omit_binary()) return reply;
  reply.set_binary(artifact.bytes);
  if (const auto& ptx = outcomes.back().result.ptx) reply.set_ptx(ptx->bytes);
  return reply;
}

}  // namespace cujit::engine
