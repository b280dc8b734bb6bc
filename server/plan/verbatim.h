#ifndef CUJIT_SERVER_PLAN_VERBATIM_H_
#define CUJIT_SERVER_PLAN_VERBATIM_H_

#include "server/plan/plan.h"

namespace cujit::plan {

// Checks a verbatim request, and gives its source as it is. `owner` keeps the request alive.
absl::StatusOr<Unit> ReadVerbatimSource(const v1::CompileRequest& request,
                                        const std::shared_ptr<const void>& owner);

// One step, with the inventory's first NVRTC.
absl::StatusOr<Plan> PlanVerbatim(const Goal& goal,
                                  std::shared_ptr<const toolkit::Inventory> inventory);

// One step that no worker can run, with the NVRTC that the request describes. It has the key that
// it would have on a node with that build.
absl::StatusOr<Plan> PlanVerbatimForCaller(const Goal& goal);

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_VERBATIM_H_
