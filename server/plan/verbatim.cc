#include "server/plan/verbatim.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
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

absl::StatusOr<Step> MakeStep(const Goal& goal, std::string_view build_id,
                              formats::Version release) {
  CUJIT_ASSIGN_OR_RETURN(options::VerbatimFlags flags,
                         options::ReadVerbatimFlags(goal.request.verbatim().flags(), release));
  Step step{.action = tools::cuda::NewAction(
                v1::BACKEND_NVRTC, build_id,
                {.release = release, .records_places = flags.records_places})};
  *step.action.mutable_arguments() = std::move(flags.flags);
  const std::string& folder = goal.request.working_directory();
  step.action.set_working_directory(flags.records_places && !folder.empty() ? folder
                                                                            : kNeutralFolder);
  step.AddSource(goal.units[0]);
  return step;
}

bool IsBuildId(std::string_view text) {
  constexpr size_t kLongest = 128;
  return !text.empty() && text.size() <= kLongest &&
         std::ranges::all_of(text, absl::ascii_isxdigit);
}

}  // namespace

absl::StatusOr<Unit> ReadVerbatimSource(const v1::CompileRequest& request,
                                        const std::shared_ptr<const void>& owner) {
  CUJIT_RETURN_IF_ERROR(CheckShape(request));
  const v1::Input& input = request.inputs(0);
  Unit unit;
  unit.name = input.name().empty() ? "default_program" : input.name();
  unit.content = {input.data(), owner};
  unit.name_expressions.assign(input.name_expressions().begin(), input.name_expressions().end());
  for (const v1::Header& header : input.headers())
    unit.headers.emplace_back(header.name(), Content{header.data(), owner});
  return unit;
}

absl::StatusOr<Plan> PlanVerbatim(const Goal& goal,
                                  std::shared_ptr<const toolkit::Inventory> inventory) {
  const auto found = std::ranges::find_if(
      inventory->toolkits, [](const auto& each) { return toolkit::Toolkit::Has(each->nvrtc); });
  if (found == inventory->toolkits.end())
    return absl::FailedPreconditionError(inventory->Missing("NVRTC", "the CUDA Toolkit"));
  const toolkit::Toolkit& toolkit = **found;
  Plan plan{.inventory = std::move(inventory)};
  CUJIT_ASSIGN_OR_RETURN(plan.steps.emplace_back(),
                         MakeStep(goal, toolkit.nvrtc.build_id(),
                                  formats::Version::FromNumber(toolkit.nvrtc.version())));
  plan.steps[0].setup = &toolkit.setup;
  plan.steps[0].toolkit_id = toolkit.id;
  return plan;
}

absl::StatusOr<Plan> PlanVerbatimForCaller(const Goal& goal) {
  const v1::NvrtcBuild& build = goal.request.verbatim().nvrtc();
  const std::optional<formats::Version> release = formats::Version::Parse(build.version());
  if (!release || !IsBuildId(build.build_id()) || !IsBuildId(build.builtins_build_id())) {
    return absl::InvalidArgumentError(
        "a build of NVRTC that the daemon lacks needs its version, such as 13.0, and both build "
        "IDs in hex");
  }
  Plan plan;
  CUJIT_ASSIGN_OR_RETURN(
      plan.steps.emplace_back(),
      MakeStep(goal, absl::StrCat(build.build_id(), "+", build.builtins_build_id()), *release));
  return plan;
}

}  // namespace cujit::plan
