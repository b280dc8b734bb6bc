#include "server/engine/engine.h"

#include "base/status.h"
#include "server/engine/execution.h"

namespace cujit::engine {

Engine::Engine(Options options)
    : options_(std::move(options)),
      cache_(options_.cache),
      workers_(options_.workers),
      registry_(options_.toolkits, watch_,
                [this](const worker::Setup& setup) { return workers_.Examine(setup); }),
      node_headers_(watch_),
      reader_({options_.limits.max_inputs(), options_.scheduler.headers.count,
               options_.scheduler.headers.bytes},
              cache_, options_.fleet, registry_),
      scheduler_(options_.scheduler, cache_, options_.fleet, workers_, node_headers_, counters_) {}

absl::Status Engine::Require(Peer::Role role, const Call& call) {
  if (call.peer.role >= role) return absl::OkStatus();
  return absl::PermissionDeniedError(
      role == Peer::kOwner
          ? "only the user who runs the daemon may do that, on its own node"
          : "this client's role is read-only: it may ask and fetch, but not compile");
}

template <typename Run>
auto Engine::Carry(const v1::CompileRequest& request, const Call& call, Run run) {
  using Reply = std::invoke_result_t<Run, Execution>;
  const auto attempt = [&]() -> Reply {
    CUJIT_RETURN_IF_ERROR(Require(Peer::kUser, call));
    CUJIT_ASSIGN_OR_RETURN(plan::Plan plan, reader_.Plan(request, call));
    return run({request, std::move(plan), scheduler_, call,
                std::make_shared<ClientFiles>(call, request.has_verbatim(), sessions_, counters_)});
  };
  Reply reply = attempt();
  if (absl::IsAborted(reply.status())) {  // A toolkit was upgraded under this request.
    registry_.Forget();
    reply = attempt();
    if (absl::IsAborted(reply.status())) reply = absl::UnavailableError(reply.status().message());
  }
  if (IsRejection(reply.status())) {
    const absl::Status verdict = reply.status();
    reply.emplace().set_error(verdict.message());
  }
  return reply;
}

absl::StatusOr<v1::CompileResponse> Engine::Compile(const v1::CompileRequest& request,
                                                    const Call& call) {
  const absl::Time start = absl::Now();
  absl::StatusOr<v1::CompileResponse> reply = Carry(request, call, Execute);
  if (IsWouldBlock(reply.status())) return reply;
  const double seconds = absl::ToDoubleSeconds(absl::Now() - start);
  if (reply.ok()) reply->mutable_timings()->set_total_seconds(seconds);
  options_.on_answered({request, call.peer, reply, Count(reply), seconds});
  return reply;
}

absl::StatusOr<v1::ExplainResponse> Engine::Explain(const v1::ExplainRequest& request,
                                                    const Call& call) {
  return call.may_wait ? Carry(request.compile(), call, Rehearse) : WouldBlock();
}

absl::StatusOr<v1::CompileWithFilesResponse> Engine::CompileWithFiles(
    const v1::CompileWithFilesRequest& opening, const Call& call) {
  v1::CompileWithFilesResponse last;
  if (opening.has_compile()) {
    CUJIT_ASSIGN_OR_RETURN(*last.mutable_result(), Compile(opening.compile(), call));
  } else if (opening.has_explain()) {
    CUJIT_ASSIGN_OR_RETURN(*last.mutable_explanation(),
                           call.may_wait ? Carry(opening.explain(), call, Rehearse) : WouldBlock());
  } else {
    return absl::InvalidArgumentError("the first message must be `compile` or `explain`");
  }
  return last;
}

std::string_view Engine::Count(const absl::StatusOr<v1::CompileResponse>& reply) {
  const auto count = [](std::atomic<uint64_t>& counter, std::string_view outcome) {
    ++counter;
    return outcome;
  };
  if (!reply.ok()) return count(counters_.errors, "error");
  if (!reply->success()) return count(counters_.rejected, "rejected");
  if (reply->cache() == v1::CACHE_OUTCOME_MISS) return count(counters_.misses, "miss");
  counters_.saved_seconds += reply->timings().compile_seconds();
  return reply->cache() == v1::CACHE_OUTCOME_HIT ? count(counters_.hits, "hit")
                                                 : count(counters_.joined, "joined");
}

void Engine::Trim() {
  sessions_.Trim();
  scheduler_.pchs().Trim();
}

}  // namespace cujit::engine
