#include "server/plan/planner.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/formats/containers.h"
#include "server/plan/draft.h"
#include "server/plan/link_route.h"
#include "server/toolkit/libraries.h"

namespace cujit::plan {
namespace {

using toolkit::Toolkit;

absl::Status Lacking(const Node& node, std::string_view what, std::string_view packages) {
  const std::string message = node.inventory->Missing(what, packages);
  return node.inventory->toolkits.empty() ? absl::FailedPreconditionError(message)
                                          : Rejection(message);
}

// Those whose NVRTC has the target, in order of preference. Never empty.
absl::StatusOr<std::vector<const Toolkit*>> Compilers(const Task& task, const Node& node) {
  std::vector<const Toolkit*> compilers;
  absl::Status refusal;
  for (const Toolkit* toolkit : PreferredToolkits(*node.inventory, task.settings.output)) {
    if (toolkit->Supports(toolkit->probe.nvrtc(), task.settings.target)) {
      compilers.push_back(toolkit);
    } else if (Toolkit::Has(toolkit->probe.nvrtc())) {
      refusal.Update(TargetRejection(*toolkit, *task.settings.target));
    }
  }
  if (!compilers.empty()) return compilers;
  if (!refusal.ok()) return refusal;
  return Lacking(node, "NVRTC", "the CUDA Toolkit, pip's nvidia-cuda-nvrtc or conda's cuda-nvrtc");
}

// The compiler's own first.
std::vector<Linker> NvJitLinks(const Task& task, const Node& node, const Toolkit* compiler) {
  std::vector<Linker> linkers;
  for (const Toolkit* toolkit : PreferredToolkits(*node.inventory, task.settings.output)) {
    if (!Toolkit::Has(toolkit->probe.nvjitlink())) continue;
    linkers.insert(toolkit == compiler ? linkers.begin() : linkers.end(), Linker(*toolkit));
  }
  return linkers;
}

// Tries crews until one manages. Of their refusals it keeps the newest linker's, which says best
// what is needed.
class Search {
 public:
  Search(const Task& task, const Node& node) : task_(task), node_(node) {}

  // Says whether the search is over.
  bool Try(const Crew& crew) {
    absl::StatusOr<Plan> plan = PlanLink(task_, node_, crew);
    const bool over = !IsRejection(plan.status());
    // That the driver takes no LTO-IR is news only where there is no nvJitLink.
    const bool by_driver = crew.linker.backend() == v1::BACKEND_DRIVER;
    const bool relevant = !(by_driver && refused() && WantsLto(task_).value_or(false));
    if (over || (relevant && !crew.lowerer && crew.linker.release() > newest_)) {
      result_ = std::move(plan);
      newest_ = crew.linker.release();
    }
    return over;
  }

  bool refused() const { return IsRejection(result_.status()); }
  absl::StatusOr<Plan> Take() { return std::move(result_); }

 private:
  const Task& task_;
  const Node& node_;
  absl::StatusOr<Plan> result_;
  formats::Version newest_;
};

absl::StatusOr<Plan> FindLink(const Task& task, const Node& node) {
  if (task.settings.output == v1::KIND_LTOIR) {
    return Rejection(
        "LTO-IR comes from one CUDA C++ or NVVM IR input, not from a link. Ask for a cubin or "
        "PTX.");
  }
  std::vector<const Toolkit*> compilers = {nullptr};
  if (std::ranges::any_of(task.units,
                          [](const Unit& unit) { return unit.module.kind == v1::KIND_SOURCE; })) {
    CUJIT_ASSIGN_OR_RETURN(compilers, Compilers(task, node));
  }
  const v1::Backend wanted = task.request.linker();
  Search search(task, node);
  for (const Toolkit* compiler : compilers) {
    for (const Linker& linker : NvJitLinks(task, node, compiler)) {
      if (wanted != v1::BACKEND_DRIVER && search.Try({compiler, linker})) return search.Take();
    }
  }

  absl::Status driver = task.settings.output == v1::KIND_CUBIN
                            ? CheckDriver(node)
                            : Rejection("the driver's linker gives only cubins, not PTX");
  if (!driver.ok() && (!IsRejection(driver) || wanted == v1::BACKEND_DRIVER)) return driver;
  if (driver.ok() && wanted != v1::BACKEND_NVJITLINK) {
    const Linker linker(*node.inventory);
    for (const Toolkit* compiler : compilers) {
      if (search.Try({compiler, linker})) return search.Take();
    }
    for (const Toolkit* compiler : compilers) {
      for (const Linker& lowerer : NvJitLinks(task, node, compiler)) {
        if (wanted == v1::BACKEND_UNSPECIFIED && search.Try({compiler, linker, lowerer}))
          return search.Take();
      }
    }
  }
  if (search.refused()) return search.Take();
  return Lacking(node,
                 driver.ok() ? "nvJitLink" : absl::StrCat("nvJitLink, and ", driver.message()),
                 "the CUDA Toolkit, pip's nvidia-nvjitlink or conda's libnvjitlink");
}

// A lone input that no linker would keep: its cubin is the answer, and its PTX can be linked.
absl::StatusOr<std::optional<Plan>> PlanFinishedCode(const Task& task, const Node& node) {
  const Unit& unit = task.units.front();
  if (unit.module.parts.size() != 1) return std::nullopt;
  const formats::Part& part = unit.module.parts.front();
  const formats::Image* chosen = formats::ChooseImage(
      part, task.settings.target, task.settings.options.link_time_optimization());
  if (chosen == nullptr) return NoImageFits(unit, part, *task.settings.target);
  formats::Image image = *chosen;
  CUJIT_RETURN_IF_ERROR(WithContext(formats::ReadImage(image), unit.name));
  if (image.linkable || image.kind == v1::KIND_LTOIR) return std::nullopt;

  Content content = unit.content;
  if (unit.module.kind != image.kind) {
    CUJIT_ASSIGN_OR_RETURN(std::string bytes, formats::Unpack(image));
    content = Content::Own(std::move(bytes));
  }
  if (image.kind == v1::KIND_PTX) {
    Task inner{task.request, task.settings};
    CUJIT_ASSIGN_OR_RETURN(inner.units.emplace_back(), ReadUnit(unit.name, std::move(content), {}));
    return FindLink(inner, node);
  }
  if (task.settings.output != v1::KIND_CUBIN) {
    return Rejection(absl::StrCat(unit.name, " is a finished cubin, which cannot become ",
                                  formats::Describe(task.settings.output)));
  }
  Draft draft(task, node);
  draft.PassThrough(unit.name, std::move(content));
  return std::move(draft).Finish(v1::ROUTE_DIRECT, "returns a finished cubin unchanged");
}

}  // namespace

bool IsFinishedCubin(const Task& task) {
  return task.units.size() == 1 && task.units[0].module.kind == v1::KIND_CUBIN &&
         !task.units[0].module.parts[0].images[0].linkable;
}

absl::StatusOr<Plan> MakePlan(const Task& task, const Node& node) {
  const options::Settings& settings = task.settings;
  const v1::Backend linker = task.request.linker();
  if (linker != v1::BACKEND_UNSPECIFIED && linker != v1::BACKEND_NVJITLINK &&
      linker != v1::BACKEND_DRIVER) {
    return absl::InvalidArgumentError("linker must be nvJitLink or the driver");
  }
  bool alone = task.units.size() == 1 && linker == v1::BACKEND_UNSPECIFIED;
  for (const v1::Library& request : task.request.libraries()) {
    CUJIT_ASSIGN_OR_RETURN(const toolkit::KnownLibrary* library, toolkit::LookUp(request));
    alone = alone && library->name == toolkit::kLibdevice;
  }
  if (!alone) return FindLink(task, node);

  const Unit& unit = task.units.front();
  const bool needs_lto_link =
      settings.options.link_time_optimization() && settings.output != v1::KIND_LTOIR;
  Draft draft(task, node);
  if (unit.module.kind == v1::KIND_SOURCE && !needs_lto_link) {
    CUJIT_ASSIGN_OR_RETURN(const std::vector<const Toolkit*> compilers, Compilers(task, node));
    CUJIT_RETURN_IF_ERROR(
        draft.CompileSource(unit, *compilers.front(), settings.output, /*linked=*/false, {})
            .status());
    return std::move(draft).Finish(v1::ROUTE_DIRECT,
                                   "compiles one CUDA C++ input and links nothing");
  }
  if (unit.module.kind == v1::KIND_NVVM_IR && !needs_lto_link &&
      settings.output != v1::KIND_CUBIN) {
    CUJIT_ASSIGN_OR_RETURN(const Toolkit* nvvm, ChooseNvvm(task, node, settings.output, nullptr,
                                                           settings.options.use_libdevice()));
    CUJIT_RETURN_IF_ERROR(draft.CompileIr(unit, *nvvm, settings.output).status());
    return std::move(draft).Finish(v1::ROUTE_DIRECT,
                                   "compiles one NVVM IR input and links nothing");
  }
  if (unit.module.kind == settings.output && unit.module.kind != v1::KIND_CUBIN) {
    return Rejection(absl::StrCat(unit.name, " is ", formats::Describe(settings.output),
                                  " already. Ask for a cubin."));
  }
  CUJIT_ASSIGN_OR_RETURN(std::optional<Plan> finished, PlanFinishedCode(task, node));
  if (finished) return *std::move(finished);
  return FindLink(task, node);
}

}  // namespace cujit::plan
