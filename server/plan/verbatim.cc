#include "server/plan/verbatim.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/status.h"
#include "server/options/verbatim_flags.h"

namespace cujit::plan {
namespace {

bool HasNul(std::string_view text) { return absl::StrContains(text, '\0'); }

absl::Status CheckShape(const v1::CompileRequest& request) {
  if (request.inputs_size() != 1 || !request.inputs(0).has_data() ||
      request.inputs(0).kind() > v1::KIND_SOURCE) {
    return absl::InvalidArgumentError(
        "a verbatim request has one input, with CUDA C++ as its data");
  }
  if (request.options().ByteSizeLong() > 0 || request.output() != v1::KIND_UNSPECIFIED ||
      request.linker() != v1::BACKEND_UNSPECIFIED || !request.libraries().empty()) {
    return absl::InvalidArgumentError(
        "a verbatim request has no options, output, linker or libraries: its flags say it all");
  }
  const v1::Input& input = request.inputs(0);
  if (HasNul(input.name()) || HasNul(input.data()) ||
      std::ranges::any_of(input.name_expressions(), HasNul) ||
      std::ranges::any_of(input.headers(), [](const v1::Header& header) {
        return HasNul(header.name()) || HasNul(header.data());
      })) {
    return absl::InvalidArgumentError("the input has a NUL byte, where NVRTC would stop reading");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Plan> PlanVerbatim(const v1::CompileRequest& request,
                                  std::shared_ptr<const toolkit::Inventory> inventory) {
  CUJIT_RETURN_IF_ERROR(CheckShape(request));
  const auto toolkit = std::ranges::find_if(inventory->toolkits, [](const auto& each) {
    return toolkit::Toolkit::Has(each->probe.nvrtc());
  });
  if (toolkit == inventory->toolkits.end())
    return absl::FailedPreconditionError(inventory->Missing("NVRTC", "the CUDA Toolkit"));
  const worker::Library& nvrtc = (*toolkit)->probe.nvrtc();

  Plan plan{.inventory = std::move(inventory)};
  Step& step = plan.steps.emplace_back();
  step.setup = &(*toolkit)->setup;
  step.toolkit_id = (*toolkit)->id;
  step.release = formats::Version::FromNumber(nvrtc.version());
  CUJIT_ASSIGN_OR_RETURN(options::VerbatimFlags flags,
                         options::ReadVerbatimFlags(request.verbatim().flags(), step.release));

  worker::Job& job = step.job;
  job.set_backend(v1::BACKEND_NVRTC);
  job.set_build_id(nvrtc.build_id());
  *job.mutable_flags() = std::move(flags.flags);
  job.set_records_places(flags.records_places);
  job.set_working_directory(flags.records_places && !request.working_directory().empty()
                                ? request.working_directory()
                                : kNeutralFolder);

  const v1::Input& given = request.inputs(0);
  step.feeds.push_back({{given.data()}});
  worker::JobInput& input = *job.add_inputs();
  input.set_name(given.name().empty() ? "default_program" : given.name());
  input.set_kind(v1::KIND_SOURCE);
  *input.mutable_headers() = given.headers();
  *input.mutable_name_expressions() = given.name_expressions();
  return plan;
}

}  // namespace cujit::plan
