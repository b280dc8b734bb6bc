// The engine's answers to the calls that compile nothing.

#include <unistd.h>

#include "base/status.h"
#include "base/version.h"
#include "server/engine/engine.h"
#include "server/engine/execution.h"
#include "server/engine/reports.h"
#include "server/plan/planner.h"

namespace cujit::engine {
namespace {

// For the calls whose replies have no place for a verdict.
absl::Status AsStatus(const absl::Status& status, absl::StatusCode rejection_code) {
  return IsRejection(status) ? absl::Status(rejection_code, status.message()) : status;
}

v1::Limits LimitsOf(const Engine::Options& options) {
  v1::Limits limits = options.limits;
  if (const absl::Duration limit = options.workers.job_limit; limit != absl::InfiniteDuration())
    limits.set_max_compile_seconds(absl::ToDoubleSeconds(limit));
  limits.set_max_worker_memory_bytes(options.workers.memory_limit);
  limits.set_workers(options.workers.size);
  limits.set_max_log_bytes(options.workers.log_limit);
  limits.set_max_headers(options.scheduler.headers.count);
  limits.set_max_header_bytes(options.scheduler.headers.bytes);
  return limits;
}

}  // namespace

absl::StatusOr<v1::GetArtifactResponse> Engine::GetArtifact(const v1::GetArtifactRequest& request,
                                                            const Call& call) {
  CUJIT_ASSIGN_OR_RETURN(const auto artifact, reader_.FindArtifact(request.digest(), call));
  v1::GetArtifactResponse reply;
  reply.set_digest(artifact->digest.Hex());
  reply.set_kind(formats::ReadModule(artifact->bytes).value_or(formats::Module()).kind);
  reply.set_binary(artifact->bytes);
  reply.set_size(artifact->bytes.size());
  return reply;
}

absl::StatusOr<v1::GetCapabilitiesResponse> Engine::GetCapabilities(
    const v1::GetCapabilitiesRequest& request, const Call& call) {
  const absl::StatusOr<plan::Node> node = reader_.ViewNode(request.toolkit(), call);
  if (!node.ok()) return AsStatus(node.status(), absl::StatusCode::kNotFound);
  CUJIT_ASSIGN_OR_RETURN(const worker::Library gpus, node->gpus());
  v1::GetCapabilitiesResponse reply = DescribeNode(*node->inventory, gpus);
  *reply.mutable_limits() = LimitsOf(options_);
  reply.mutable_confinement()->set_fresh_workers(options_.workers.fresh);
  return reply;
}

absl::StatusOr<v1::DescribeNvrtcResponse> Engine::DescribeNvrtc(
    const v1::DescribeNvrtcRequest& request, const Call& call) {
  CUJIT_ASSIGN_OR_RETURN(const auto inventory,
                         registry_.GetNvrtc(request.nvrtc(), {call.peer.trusted, call.may_wait}));
  const worker::Library& nvrtc = inventory->toolkits.front()->probe.nvrtc();
  v1::DescribeNvrtcResponse reply;
  reply.set_major(formats::Version::FromNumber(nvrtc.version()).major);
  reply.set_minor(formats::Version::FromNumber(nvrtc.version()).minor);
  *reply.mutable_archs() = nvrtc.sms();
  return reply;
}

absl::Status Engine::TryPlan(const v1::CanLinkRequest& request, const Call& call,
                             v1::CanLinkResponse& reply) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  if (request.compile().has_verbatim())
    return absl::InvalidArgumentError("a verbatim request links nothing");
  CUJIT_ASSIGN_OR_RETURN(plan::Task task, reader_.ReadTask(request.compile(), call));
  for (const v1::Format& format : request.formats()) {
    CUJIT_RETURN_IF_ERROR(CheckAllKnown(format));
    CUJIT_ASSIGN_OR_RETURN(task.units.emplace_back(), plan::DescribedUnit(format));
  }
  if (task.units.empty())
    return absl::InvalidArgumentError("the request has neither inputs nor formats");
  CUJIT_ASSIGN_OR_RETURN(const plan::Node node,
                         reader_.ViewNode(request.compile().toolkit(), call));
  CUJIT_RETURN_IF_ERROR(DefaultTargetIfAny(node, task.settings.target));
  if (task.settings.target) reply.set_arch(task.settings.target->Text());

  CUJIT_ASSIGN_OR_RETURN(const plan::Plan plan, plan::MakePlan(task, node));
  reply.set_route(plan.route);
  for (const plan::Step& step : plan.steps) *reply.add_steps() = DescribeStep(step);
  reply.set_may_work(plan.route == v1::ROUTE_MIXED);
  reply.set_can_link(!reply.may_work());
  if (reply.may_work()) {
    reply.set_reason(
        "no nvJitLink here takes both the LTO-IR and the other inputs. The mixed route may work: "
        "nvJitLink lowers the LTO-IR to PTX and the driver links everything, provided the other "
        "inputs need nothing that the LTO-IR defines. Compile tries it and checks the result. To "
        "be sure, send PTX only, or add a newer toolkit with --toolkit.");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::CanLinkResponse> Engine::CanLink(const v1::CanLinkRequest& request,
                                                    const Call& call) {
  v1::CanLinkResponse reply;
  absl::Status status = TryPlan(request, call, reply);
  if (status.ok()) return reply;
  if (!absl::IsFailedPrecondition(status)) return status;
  reply.set_route(v1::ROUTE_NONE);
  reply.set_reason(status.message());
  return reply;
}

absl::StatusOr<v1::FindLibraryResponse> Engine::FindLibrary(const v1::FindLibraryRequest& request,
                                                            const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request.library()));
  std::optional<formats::Target> target;
  if (!request.arch().empty()) {
    CUJIT_ASSIGN_OR_RETURN(target, formats::Target::Parse(request.arch()));
  }
  const absl::StatusOr<plan::Node> node = reader_.ViewNode(request.toolkit(), call);
  if (!node.ok()) return AsStatus(node.status(), absl::StatusCode::kNotFound);
  CUJIT_RETURN_IF_ERROR(DefaultTargetIfAny(*node, target));
  return LocateLibrary(*node->inventory, request.library(), target);
}

absl::StatusOr<v1::InspectResponse> Engine::Inspect(const v1::InspectRequest& request,
                                                    const Call& call) {
  if (!call.may_wait) return WouldBlock();  // It may have much to decompress.
  const absl::StatusOr<plan::Unit> unit = reader_.ReadInput(request.input(), "the input", call);
  absl::StatusOr<v1::InspectResponse> reply =
      unit.ok() ? DescribeModule(unit->module) : unit.status();
  if (!reply.ok()) return AsStatus(reply.status(), absl::StatusCode::kDataLoss);
  const std::string_view bytes =
      request.input().has_data() ? request.input().data() : unit->content.bytes;
  reply->set_size(bytes.size());
  reply->set_digest(cache::Digest::Of(bytes).Hex());
  return reply;
}

absl::StatusOr<v1::GetStatsResponse> Engine::GetStats(const v1::GetStatsRequest& /*request*/,
                                                      const Call& call) {
  if (!call.may_wait) return WouldBlock();
  v1::GetStatsResponse reply;
  counters_.CopyTo(reply);
  reply.mutable_pch()->set_size_bytes(scheduler_.pchs().bytes());

  const cache::Store::Stats stored = cache_.store().GetStats();
  v1::StoreStats& store = *reply.mutable_store();
  store.set_entries(stored.entries);
  store.set_artifacts(stored.artifacts);
  store.set_size_bytes(stored.bytes);
  store.set_max_size_bytes(stored.max_bytes);
  store.set_disk_bytes(stored.disk_bytes);
  store.set_evictions(stored.evictions);
  store.set_damaged_reads(stored.damaged_reads);
  store.set_failed_writes(stored.failed_writes);
  store.set_problem(stored.problem);

  if (options_.fleet != nullptr) {
    const cache::Fleet::Stats shared = options_.fleet->GetStats();
    v1::FleetStats& fleet = *reply.mutable_fleet();
    fleet.set_hits(shared.hits);
    fleet.set_misses(shared.misses);
    fleet.set_writes(shared.writes);
    fleet.set_rejected_records(shared.rejected_records);
    fleet.set_errors(shared.errors);
    fleet.set_problem(shared.problem);
  }

  const worker::Pool::Stats pool = workers_.GetStats();
  v1::WorkerStats& workers = *reply.mutable_workers();
  workers.set_limit(options_.workers.size);
  workers.set_busy(pool.busy);
  workers.set_idle(pool.idle);
  workers.set_started(pool.started);

  v1::DaemonInfo& daemon = *reply.mutable_daemon();
  daemon.set_version(kVersion);
  daemon.set_pid(getpid());
  daemon.set_uptime_seconds(absl::ToDoubleSeconds(absl::Now() - started_));
  daemon.set_folder(options_.folder);
  daemon.set_max_message_bytes(options_.limits.max_message_bytes());
  return reply;
}

absl::StatusOr<v1::ReportFallbacksResponse> Engine::ReportFallbacks(
    const v1::ReportFallbacksRequest& request, const Call& call) {
  CUJIT_RETURN_IF_ERROR(Require(Peer::kUser, call));
  counters_.Add(request.fallbacks());
  return v1::ReportFallbacksResponse();
}

absl::StatusOr<v1::ClearResponse> Engine::Clear(const v1::ClearRequest& request, const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));  // It might mean: clear only a part.
  CUJIT_RETURN_IF_ERROR(Require(Peer::kOwner, call));
  if (!call.may_wait) return WouldBlock();
  const cache::Store::Stats before = cache_.store().GetStats();
  scheduler_.pchs().Clear();
  if (const absl::Status status = cache_.store().Clear(); !status.ok())
    return absl::InternalError(status.message());
  v1::ClearResponse reply;
  reply.set_entries(before.entries);
  reply.set_size_bytes(before.bytes);
  return reply;
}

absl::StatusOr<v1::StopResponse> Engine::Stop(const v1::StopRequest& /*request*/,
                                              const Call& call) {
  CUJIT_RETURN_IF_ERROR(Require(Peer::kOwner, call));
  options_.on_stop();
  v1::StopResponse reply;
  reply.set_pid(getpid());
  return reply;
}

}  // namespace cujit::engine
