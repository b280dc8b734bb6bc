#include "server/engine/engine.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/version.h"
#include "server/engine/reports.h"
#include "server/plan/planner.h"

namespace cujit::engine {
namespace {

// A field from a newer client would otherwise be dropped in silence.
template <typename Message>
absl::Status CheckAllKnown(const Message& message) {
  if (message.unknown_fields().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(message.GetTypeName(), " has a field, number ",
                   message.unknown_fields().field(0).number(), ", that this daemon (", kVersion,
                   ") does not know. If cujit was upgraded, run `cujit stop` and try again."));
}

// For the calls whose replies have no place for a verdict.
absl::Status AsStatus(const absl::Status& status, absl::StatusCode rejection_code) {
  return IsRejection(status) ? absl::Status(rejection_code, status.message()) : status;
}

// The node's GPU, or INVALID_ARGUMENT with what to pass.
absl::StatusOr<formats::Target> DefaultTarget(const plan::Node& node) {
  CUJIT_ASSIGN_OR_RETURN(const worker::Library gpus, node.gpus());
  return toolkit::TargetOfGpus(gpus);
}

// For questions, which have an answer without a target too.
absl::Status DefaultTargetIfAny(const plan::Node& node, std::optional<formats::Target>& target) {
  if (target) return absl::OkStatus();
  const absl::StatusOr<formats::Target> found = DefaultTarget(node);
  if (found.ok()) target = *found;
  return absl::IsInvalidArgument(found.status()) ? absl::OkStatus() : found.status();
}

}  // namespace

Engine::Engine(Options options)
    : options_(std::move(options)),
      cache_(options_.cache),
      workers_(options_.workers),
      registry_(options_.toolkits, watch_,
                [this](const worker::Setup& setup) { return workers_.Examine(setup); }),
      node_headers_(watch_),
      scheduler_(cache_, workers_, node_headers_, counters_) {}

absl::StatusOr<std::shared_ptr<const cache::Artifact>> Engine::FindArtifact(const std::string& hex,
                                                                            const Call& call) {
  CUJIT_ASSIGN_OR_RETURN(const cache::Digest digest, cache::Digest::FromHex(hex));
  auto artifact =
      cache_.FindArtifact(digest, call.may_wait ? cache::Reach::kDisk : cache::Reach::kMemory);
  if (artifact != nullptr) return artifact;
  if (!call.may_wait) return WouldBlock();
  return absl::NotFoundError(absl::StrCat("the cache does not hold ", digest.Hex(),
                                          ". If it was evicted, compile it again."));
}

absl::StatusOr<plan::Unit> Engine::ReadInput(const v1::Input& input,
                                             const std::string& default_name, const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(input));
  const std::string& name = input.name().empty() ? default_name : input.name();
  if (input.has_data()) return plan::ReadUnit(name, {input.data()}, input);
  if (!input.has_digest())
    return absl::InvalidArgumentError(name + " has neither data nor a digest");
  CUJIT_ASSIGN_OR_RETURN(const auto artifact, FindArtifact(input.digest(), call));
  return plan::ReadUnit(name, {artifact->bytes, artifact, artifact->digest}, input);
}

absl::StatusOr<plan::Task> Engine::ReadTask(const v1::CompileRequest& request, const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request.options()));
  const std::string& folder = request.working_directory();
  if ((!folder.empty() && !folder.starts_with('/')) || folder.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError("working_directory must be an absolute path");
  }
  CUJIT_ASSIGN_OR_RETURN(options::Settings settings, options::ReadSettings(request));
  plan::Task task{request, std::move(settings)};
  const std::string name =
      request.options().name().empty() ? "default_program" : request.options().name();
  for (const v1::Input& input : request.inputs()) {
    // Internal symbols are told apart by the name of their unit.
    CUJIT_ASSIGN_OR_RETURN(
        plan::Unit unit,
        ReadInput(input, task.units.empty() ? name : absl::StrCat(name, "_", task.units.size() + 1),
                  call));
    task.units.push_back(std::move(unit));
  }
  return task;
}

absl::StatusOr<plan::Node> Engine::ViewNode(const v1::ToolkitChoice& choice, const Call& call) {
  CUJIT_ASSIGN_OR_RETURN(auto inventory, registry_.Get(choice, call.may_wait));
  const toolkit::Driver* driver = &inventory->driver;
  return plan::Node{
      .inventory = std::move(inventory),
      .gpus = [this, driver, &call] { return registry_.Gpus(*driver, call.may_wait); },
      .load_library =
          [this, &call](const std::string& path) {
            return call.may_wait ? library_files_.Load(path) : WouldBlock();
          }};
}

absl::StatusOr<v1::CompileResponse> Engine::TryCompile(const v1::CompileRequest& request,
                                                       const Call& call) {
  if (request.inputs().empty()) return absl::InvalidArgumentError("the request has no inputs");
  CUJIT_ASSIGN_OR_RETURN(plan::Task task, ReadTask(request, call));
  CUJIT_ASSIGN_OR_RETURN(const plan::Node node, ViewNode(request.toolkit(), call));
  if (plan::IsFinishedCubin(task)) {
    CUJIT_RETURN_IF_ERROR(DefaultTargetIfAny(node, task.settings.target));
  } else if (!task.settings.target) {
    CUJIT_ASSIGN_OR_RETURN(task.settings.target, DefaultTarget(node));
  }
  CUJIT_ASSIGN_OR_RETURN(plan::Plan plan, plan::MakePlan(task, node));
  return Execute(task, std::move(plan), scheduler_, call);
}

absl::StatusOr<v1::CompileResponse> Engine::Compile(const v1::CompileRequest& request,
                                                    const Call& call) {
  const absl::Time start = absl::Now();
  absl::StatusOr<v1::CompileResponse> reply = TryCompile(request, call);
  if (absl::IsAborted(reply.status())) {  // A toolkit was upgraded under this request.
    registry_.Forget();
    reply = TryCompile(request, call);
    if (absl::IsAborted(reply.status())) reply = absl::UnavailableError(reply.status().message());
  }
  if (IsRejection(reply.status())) {
    const absl::Status verdict = reply.status();
    reply.emplace().set_error(verdict.message());
  }
  if (reply.ok())
    reply->mutable_timings()->set_total_seconds(absl::ToDoubleSeconds(absl::Now() - start));
  Count(reply);
  return reply;
}

void Engine::Count(const absl::StatusOr<v1::CompileResponse>& reply) {
  if (!reply.ok()) {
    counters_.errors += !IsWouldBlock(reply.status());
  } else if (!reply->success()) {
    ++counters_.rejected;
  } else if (reply->cache() == v1::CACHE_OUTCOME_MISS) {
    ++counters_.misses;
  } else {
    ++(reply->cache() == v1::CACHE_OUTCOME_HIT ? counters_.hits : counters_.joined);
    counters_.saved_seconds += reply->timings().compile_seconds();
  }
}

absl::StatusOr<v1::GetArtifactResponse> Engine::GetArtifact(const v1::GetArtifactRequest& request,
                                                            const Call& call) {
  CUJIT_ASSIGN_OR_RETURN(const auto artifact, FindArtifact(request.digest(), call));
  v1::GetArtifactResponse reply;
  reply.set_digest(artifact->digest.Hex());
  reply.set_kind(formats::ReadModule(artifact->bytes).value_or(formats::Module()).kind);
  reply.set_binary(artifact->bytes);
  reply.set_size(artifact->bytes.size());
  return reply;
}

absl::StatusOr<v1::GetCapabilitiesResponse> Engine::GetCapabilities(
    const v1::GetCapabilitiesRequest& request, const Call& call) {
  const absl::StatusOr<plan::Node> node = ViewNode(request.toolkit(), call);
  if (!node.ok()) return AsStatus(node.status(), absl::StatusCode::kNotFound);
  CUJIT_ASSIGN_OR_RETURN(const worker::Library gpus, node->gpus());
  v1::GetCapabilitiesResponse reply = DescribeNode(*node->inventory, gpus);
  v1::Limits& limits = *reply.mutable_limits();
  limits.set_max_message_bytes(options_.max_message_bytes);
  if (const absl::Duration limit = options_.workers.job_limit; limit != absl::InfiniteDuration())
    limits.set_max_compile_seconds(absl::ToDoubleSeconds(limit));
  limits.set_max_worker_memory_bytes(options_.workers.memory_limit);
  limits.set_workers(options_.workers.size);
  limits.set_max_requests(options_.max_requests);
  return reply;
}

absl::Status Engine::TryPlan(const v1::CanLinkRequest& request, const Call& call,
                             v1::CanLinkResponse& reply) {
  CUJIT_ASSIGN_OR_RETURN(plan::Task task, ReadTask(request.compile(), call));
  for (const v1::Format& format : request.formats()) {
    CUJIT_ASSIGN_OR_RETURN(task.units.emplace_back(), plan::DescribedUnit(format));
  }
  if (task.units.empty())
    return absl::InvalidArgumentError("the request has neither inputs nor formats");
  CUJIT_ASSIGN_OR_RETURN(const plan::Node node, ViewNode(request.compile().toolkit(), call));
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
        "nvJitLink lowers the "
        "LTO-IR to PTX and the driver links everything, provided the other inputs need nothing "
        "that the LTO-IR defines. "
        "Compile tries it and checks the result. To be sure, send PTX only, or add a newer toolkit "
        "with --toolkit.");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::CanLinkResponse> Engine::CanLink(const v1::CanLinkRequest& request,
                                                    const Call& call) {
  v1::CanLinkResponse reply;
  const absl::Status status = TryPlan(request, call, reply);
  if (status.ok()) return reply;
  if (!absl::IsFailedPrecondition(status)) return status;
  reply.set_route(v1::ROUTE_NONE);
  reply.set_reason(status.message());
  return reply;
}

absl::StatusOr<v1::FindLibraryResponse> Engine::FindLibrary(const v1::FindLibraryRequest& request,
                                                            const Call& call) {
  std::optional<formats::Target> target;
  if (!request.arch().empty()) {
    CUJIT_ASSIGN_OR_RETURN(target, formats::Target::Parse(request.arch()));
  }
  const absl::StatusOr<plan::Node> node = ViewNode(request.toolkit(), call);
  if (!node.ok()) return AsStatus(node.status(), absl::StatusCode::kNotFound);
  CUJIT_RETURN_IF_ERROR(DefaultTargetIfAny(*node, target));
  return LocateLibrary(*node->inventory, request.library(), target);
}

absl::StatusOr<v1::InspectResponse> Engine::Inspect(const v1::InspectRequest& request,
                                                    const Call& call) {
  if (!call.may_wait) return WouldBlock();  // It may have much to decompress.
  const absl::StatusOr<plan::Unit> unit = ReadInput(request.input(), "the input", call);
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

  const worker::Pool::Stats pool = workers_.GetStats();
  v1::WorkerStats& workers = *reply.mutable_workers();
  workers.set_limit(options_.workers.size);
  workers.set_busy(pool.busy);
  workers.set_idle(pool.idle);
  workers.set_started(pool.started);
  workers.set_queued(scheduler_.Queued());

  v1::DaemonInfo& daemon = *reply.mutable_daemon();
  daemon.set_version(kVersion);
  daemon.set_pid(getpid());
  daemon.set_uptime_seconds(absl::ToDoubleSeconds(absl::Now() - started_));
  daemon.set_folder(options_.folder);
  daemon.set_max_message_bytes(options_.max_message_bytes);
  return reply;
}

absl::StatusOr<v1::ClearResponse> Engine::Clear(const v1::ClearRequest& /*request*/,
                                                const Call& call) {
  if (!call.may_wait) return WouldBlock();
  const cache::Store::Stats before = cache_.store().GetStats();
  if (const absl::Status status = cache_.store().Clear(); !status.ok())
    return absl::InternalError(status.message());
  v1::ClearResponse reply;
  reply.set_entries(before.entries);
  reply.set_size_bytes(before.bytes);
  return reply;
}

}  // namespace cujit::engine
