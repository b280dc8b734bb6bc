#ifndef CUJIT_SERVER_PLAN_PLANNER_H_
#define CUJIT_SERVER_PLAN_PLANNER_H_

#include "server/plan/plan.h"

namespace cujit::plan {

// The steps from a goal's inputs to its output, or the reason there are none. Both Compile and
// CanLink ask here, so they cannot disagree. Pure, but for what it asks of `node`.
//
// A mistake in the request is INVALID_ARGUMENT, a node with no toolkit is FAILED_PRECONDITION, and
// any other no is a Rejection. With no target in the goal, targets go unchecked.
absl::StatusOr<Plan> MakePlan(const Goal& goal, const Node& node);

// Whether the goal is one finished cubin, which needs neither a toolkit nor a target.
bool IsFinishedCubin(const Goal& goal);

// Whether the goal is one compile of CUDA C++, for which MakePlan asks the node nothing.
bool IsLoneCompile(const Goal& goal);

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_PLANNER_H_
