#ifndef CUJIT_SERVER_PLAN_LINK_ROUTE_H_
#define CUJIT_SERVER_PLAN_LINK_ROUTE_H_

#include <optional>

#include "server/plan/linker.h"
#include "server/plan/plan.h"

namespace cujit::plan {

// Who does what in one attempt at a link.
struct Toolchain {
  // Compiles the CUDA C++. Null if there is none.
  const toolkit::Toolkit* compiler = nullptr;
  Linker linker;
  // For the mixed route: turns the LTO-IR into PTX for `linker`, the driver.
  std::optional<Linker> lowerer;
};

// Whether the options or the inputs call for link-time optimisation.
absl::StatusOr<bool> WantsLto(const Goal& goal);

// A Rejection means that another toolchain might manage.
absl::StatusOr<Plan> PlanLink(const Goal& goal, const Node& node, const Toolchain& toolchain);

// The toolkit whose libNVVM should make `output`, for `linker` if that is not null.
absl::StatusOr<const toolkit::Toolkit*> ChooseNvvm(const Goal& goal, const Node& node,
                                                   v1::Kind output, const Linker* linker,
                                                   bool needs_libdevice);

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_LINK_ROUTE_H_
