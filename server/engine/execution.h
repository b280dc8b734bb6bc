#ifndef CUJIT_SERVER_ENGINE_EXECUTION_H_
#define CUJIT_SERVER_ENGINE_EXECUTION_H_

#include "server/engine/scheduler.h"

namespace cujit::engine {

// A plan and what it runs with.
struct Execution {
  const v1::CompileRequest& request;
  plan::Plan plan;
  Scheduler& scheduler;
  const Call& call;
  std::shared_ptr<ClientFiles> files;
};

// Runs the plan stage by stage, and makes the reply.
absl::StatusOr<v1::CompileResponse> Execute(Execution execution);

// Looks each step up, and runs none.
absl::StatusOr<v1::ExplainResponse> Rehearse(Execution execution);

// What is known of a step before it runs.
v1::Step DescribeStep(const plan::Step& step);

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_EXECUTION_H_
