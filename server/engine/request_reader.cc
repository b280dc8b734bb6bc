#include "server/engine/request_reader.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/version.h"
#include "server/plan/planner.h"
#include "server/plan/verbatim.h"

namespace cujit::engine {
namespace {

absl::Status CheckLimit(uint64_t amount, uint64_t limit, std::string_view what,
                        std::string_view flag) {
  if (amount <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the request has ", amount, " ", what, ", and the limit is ", limit, " (cujitd ", flag, ")"));
}

// The node's GPU, or INVALID_ARGUMENT with what to pass.
absl::StatusOr<formats::Target> DefaultTarget(const plan::Node& node) {
  CUJIT_ASSIGN_OR_RETURN(const worker::Library gpus, node.gpus());
  return toolkit::TargetOfGpus(gpus);
}

}  // namespace

absl::Status UnknownField(const google::protobuf::Message& message, int number) {
  return absl::InvalidArgumentError(absl::StrCat(
      message.GetTypeName(), " has a field, number ", number, ", that this daemon (", kVersion,
      ") does not know. If cujit was upgraded, run `cujit stop` and try again."));
}

absl::Status DefaultTargetIfAny(const plan::Node& node, std::optional<formats::Target>& target) {
  if (target) return absl::OkStatus();
  const absl::StatusOr<formats::Target> found = DefaultTarget(node);
  if (found.ok()) target = *found;
  return absl::IsInvalidArgument(found.status()) ? absl::OkStatus() : found.status();
}

absl::Status RequestReader::Check(const v1::CompileRequest& request) const {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request.options()));
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request.verbatim()));
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request.verbatim().nvrtc()));
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request.toolkit()));
  for (const v1::Library& library : request.libraries())
    CUJIT_RETURN_IF_ERROR(CheckAllKnown(library));
  const std::string& folder = request.working_directory();
  if ((!folder.empty() && !folder.starts_with('/')) || absl::StrContains(folder, '\0'))
    return absl::InvalidArgumentError("working_directory must be an absolute path");
  if (!(request.max_queue_seconds() >= 0))
    return absl::InvalidArgumentError("max_queue_seconds cannot be negative");
  uint64_t headers = 0;
  uint64_t header_bytes = 0;
  for (const v1::Input& input : request.inputs()) {
    CUJIT_RETURN_IF_ERROR(CheckAllKnown(input));
    headers += input.headers_size();
    for (const v1::Header& header : input.headers()) {
      CUJIT_RETURN_IF_ERROR(CheckAllKnown(header));
      header_bytes += header.data().size();
    }
  }
  CUJIT_RETURN_IF_ERROR(CheckLimit(request.inputs_size() + request.options().extra_sources_size(),
                                   limits_.inputs, "inputs", "--max-inputs"));
  CUJIT_RETURN_IF_ERROR(CheckLimit(headers, limits_.headers, "headers", "--max-headers"));
  return CheckLimit(header_bytes, limits_.header_bytes, "bytes of headers", "--max-header-size");
}

absl::StatusOr<std::shared_ptr<const cache::Artifact>> RequestReader::FindArtifact(
    const std::string& hex, const Call& call) {
  CUJIT_ASSIGN_OR_RETURN(const cache::Digest digest, cache::Digest::FromHex(hex));
  auto artifact =
      cache_.FindArtifact(digest, call.may_wait ? cache::Reach::kDisk : cache::Reach::kMemory);
  if (artifact == nullptr && !call.may_wait) return WouldBlock();
  if (artifact == nullptr && fleet_ != nullptr) artifact = fleet_->FindArtifact(digest);
  if (artifact != nullptr) return artifact;
  return absl::NotFoundError(absl::StrCat("the cache does not hold ", digest.Hex(),
                                          ". If it was evicted, compile it again."));
}

absl::StatusOr<plan::Unit> RequestReader::ReadInput(const v1::Input& input,
                                                    const std::string& default_name,
                                                    const Call& call) {
  const std::string& name = input.name().empty() ? default_name : input.name();
  if (input.has_data()) return plan::ReadUnit(name, {input.data()}, input);
  if (!input.has_digest())
    return absl::InvalidArgumentError(name + " has neither data nor a digest");
  CUJIT_ASSIGN_OR_RETURN(const auto artifact, FindArtifact(input.digest(), call));
  return plan::ReadUnit(name, {artifact->bytes, artifact, artifact->digest}, input);
}

absl::StatusOr<plan::Task> RequestReader::ReadTask(const v1::CompileRequest& request,
                                                   const Call& call) {
  CUJIT_RETURN_IF_ERROR(Check(request));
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

absl::StatusOr<plan::Node> RequestReader::ViewNode(const v1::ToolkitChoice& choice,
                                                   const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(choice));
  CUJIT_ASSIGN_OR_RETURN(auto inventory, registry_.Get(choice, {call.peer.trusted, call.may_wait}));
  const toolkit::Driver* driver = &inventory->driver;
  return plan::Node{
      .inventory = std::move(inventory),
      .gpus = [this, driver, &call] { return registry_.Gpus(*driver, call.may_wait); },
      .load_library =
          [this, &call](const std::string& path) {
            return call.may_wait ? library_files_.Load(path) : WouldBlock();
          }};
}

absl::StatusOr<plan::Plan> RequestReader::Plan(const v1::CompileRequest& request,
                                               const Call& call) {
  if (request.inputs().empty()) return absl::InvalidArgumentError("the request has no inputs");
  if (request.has_verbatim()) {
    CUJIT_RETURN_IF_ERROR(Check(request));
    const toolkit::Registry::Asker asker = {call.peer.trusted, call.may_wait};
    CUJIT_ASSIGN_OR_RETURN(auto inventory,
                           request.verbatim().has_nvrtc()
                               ? registry_.GetNvrtc(request.verbatim().nvrtc(), asker)
                               : registry_.Get(request.toolkit(), asker));
    return plan::PlanVerbatim(request, std::move(inventory));
  }
  CUJIT_ASSIGN_OR_RETURN(plan::Task task, ReadTask(request, call));
  CUJIT_ASSIGN_OR_RETURN(const plan::Node node, ViewNode(request.toolkit(), call));
  if (plan::IsFinishedCubin(task)) {
    CUJIT_RETURN_IF_ERROR(DefaultTargetIfAny(node, task.settings.target));
  } else if (!task.settings.target) {
    CUJIT_ASSIGN_OR_RETURN(task.settings.target, DefaultTarget(node));
  }
  return plan::MakePlan(task, node);
}

}  // namespace cujit::engine
