#ifndef CUJIT_SERVER_PLAN_PLANNER_H_
#define CUJIT_SERVER_PLAN_PLANNER_H_

#include "server/plan/plan.h"

namespace cujit::plan {

// The steps from a task's inputs to its output, or the reason there are none. Both Compile and
// CanLink ask here, so they cannot disagree. Pure, but for what it asks of `node`.
//
// A mistake in the request is INVALID_ARGUMENT, a node with no toolkit is FAILED_PRECONDITION, and
// any other no is a Rejection. With no target in the task, targets go unchecked.
absl::StatusOr<Plan> MakePlan(const Task& task, const Node& node);

// Whether the task is one finished cubin, which needs neither a toolkit nor a target.
bool IsFinishedCubin(const Task& task);

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_PLANNER_H_
