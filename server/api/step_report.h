// Turns steps and their outcomes into the fields of a reply. Pure.

#ifndef CUJIT_SERVER_API_STEP_REPORT_H_
#define CUJIT_SERVER_API_STEP_REPORT_H_

#include "server/engine/task.h"
#include "server/plan/plan.h"

namespace cujit::api {

// What is known of a step before it runs. The action is apart, since a task takes it over.
v1::Step DescribeStep(const plan::Step& step, const v1::Action& action);

// Adds one step's part to the reply, whose first error stays. `shows_files` says whether the call
// lets the compiler see the client's files.
void ReportStep(const plan::Step& step, const v1::Action& action, const engine::Answer& answer,
                bool shows_files, v1::CompileResponse& reply);

// Completes the reply from the last step that was reported.
void ReportResult(const cache::Entry& last, bool omit_binary, v1::CompileResponse& reply);

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_STEP_REPORT_H_
