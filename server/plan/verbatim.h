#ifndef CUJIT_SERVER_PLAN_VERBATIM_H_
#define CUJIT_SERVER_PLAN_VERBATIM_H_

#include "server/plan/plan.h"

namespace cujit::plan {

// The one step of a verbatim request, by the first NVRTC in `inventory`. It views the request.
absl::StatusOr<Plan> PlanVerbatim(const v1::CompileRequest& request,
                                  std::shared_ptr<const toolkit::Inventory> inventory);

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_VERBATIM_H_
