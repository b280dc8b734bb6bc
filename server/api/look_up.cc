#include "server/api/look_up.h"

#include "base/bytes.h"
#include "server/api/caller.h"
#include "server/api/labels.h"
#include "server/api/library_calls.h"
#include "server/api/request_reader.h"
#include "server/engine/waiter.h"

namespace cujit::api {
namespace {

constexpr absl::Duration kDefaultLease = absl::Seconds(10);

absl::StatusOr<std::shared_ptr<const engine::Task>> ReadTask(Daemon& daemon, v1::LookUp& request,
                                                             const v1::Description& description,
                                                             const Peer& peer) {
  if (peer.user.empty()) {
    return absl::PermissionDeniedError(
        "what a client hands in is kept for its user, and this connection has none. Use a "
        "token, a client certificate, or a unix socket as a user that the daemon's namespace "
        "maps.");
  }
  v1::Action& action = *request.mutable_action();
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(action));
  CUJIT_RETURN_IF_ERROR(CheckLimit(action.inputs_size(), daemon.options.limits.max_inputs(),
                                   "inputs", "--max-inputs"));
  for (const v1::Property& property : action.properties())
    CUJIT_RETURN_IF_ERROR(CheckAllKnown(property));
  for (v1::ActionInput& input : *action.mutable_inputs()) {
    CUJIT_RETURN_IF_ERROR(CheckAllKnown(input));
    input.set_data(Flattened(input.data()));
    input.clear_digest();
  }
  CUJIT_ASSIGN_OR_RETURN(engine::Tool * tool, daemon.tools.ForCallers(action.tool()));
  auto task = std::make_shared<engine::Task>(*tool, std::move(action));
  if (!description.name().empty()) task->description = description;
  task->open_to_callers = true;
  task->counted = !request.part();
  return task;
}

absl::StatusOr<v1::LookUpResult> Find(Daemon& daemon, v1::LookUp& request,
                                      const v1::Description& description, const Call& call) {
  CUJIT_RETURN_IF_ERROR(Require(Peer::kUser, call.peer));
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  const bool calls = request.has_calls();
  if (calls && request.has_action())
    return absl::InvalidArgumentError("a look_up has `action` or `calls`, and not both");
  const Caller caller(
      daemon, call, /*verbatim=*/true,
      call.lease_seconds > 0 || calls ? absl::Seconds(call.lease_seconds) : kDefaultLease,
      PatienceOf(request.calls().max_queue_seconds()));
  CUJIT_ASSIGN_OR_RETURN(auto task, calls ? TaskOfCalls(daemon, *request.mutable_calls(), call.peer,
                                                        caller.requester().executor != nullptr)
                                          : ReadTask(daemon, request, description, call.peer));
  engine::Waiter waiter(daemon.engine, std::move(task), caller.requester());
  v1::LookUpResult result;
  if (!request.part()) {
    waiter.BeforeMiss([&] {
      *result.mutable_miss_reasons() =
          daemon.history.ExplainInWords(waiter.task(), caller.requester());
      return false;
    });
  }
  CUJIT_ASSIGN_OR_RETURN(const engine::Answer answer, waiter.Wait());
  if (answer.repeats == engine::Repeats::kYes)
    daemon.runs.Note(call, waiter.task().key, *answer.entry);
  if (answer.source != v1::CACHE_OUTCOME_MISS) result.clear_miss_reasons();
  result.set_name(NameOf(waiter.task(), *answer.entry));
  result.set_queue_seconds(answer.queue_seconds);
  *result.mutable_outcome() = answer.entry->outcome;
  result.set_cache(answer.source);
  result.set_stored(waiter.IsStored(/*wait=*/!calls));
  result.set_in_doubt(answer.repeats == engine::Repeats::kInDoubt);
  return result;
}

}  // namespace

absl::StatusOr<v1::LookUpResult> LookUp(Daemon& daemon, v1::LookUp& request,
                                        const v1::Description& description, const Call& call) {
  const absl::Time start = absl::Now();
  const v1::Action& action = request.action();
  const int inputs = action.inputs_size() + request.calls().calls_size();
  const std::string name = request.has_calls()       ? request.calls().tool()
                           : action.inputs().empty() ? action.tool()
                                                     : action.inputs(0).name();
  absl::StatusOr<v1::LookUpResult> result = Find(daemon, request, description, call);
  // A library was replaced under the request.
  if (absl::IsAborted(result.status())) daemon.registry.Forget();
  // There is no reply in which to give a verdict on a file that the client has refused.
  if (IsRejection(result.status())) result = absl::InvalidArgumentError(result.status().message());
  if (request.part()) return result;

  const v1::LookUpResult& found = result.ok() ? *result : v1::LookUpResult::default_instance();
  daemon.options.on_answered(
      {.peer = call.peer,
       .name = name,
       .inputs = inputs,
       .status = result.status(),
       .outcome = daemon.counters.Count(result.status(), found.outcome().error().empty(),
                                        found.cache(), found.outcome().seconds()),
       .cached = found.cache() == v1::CACHE_OUTCOME_HIT,
       .seconds = absl::ToDoubleSeconds(absl::Now() - start)});
  return result;
}

}  // namespace cujit::api
