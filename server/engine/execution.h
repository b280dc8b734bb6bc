#ifndef CUJIT_SERVER_ENGINE_EXECUTION_H_
#define CUJIT_SERVER_ENGINE_EXECUTION_H_

#include <stop_token>

#include "server/engine/scheduler.h"

namespace cujit::engine {

// How a request is being served.
struct Call {
  // False on a thread that must not block: the answer then comes from memory or is WouldBlock.
  bool may_wait = true;
  std::stop_token stop;
  // Null if the client shows no files.
  AskClient ask_client;
};

// Runs a plan stage by stage, and makes the reply.
absl::StatusOr<v1::CompileResponse> Execute(const plan::Task& task, plan::Plan plan,
                                            Scheduler& scheduler, const Call& call);

// What is known of a step before it runs.
v1::Step DescribeStep(const plan::Step& step);

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_EXECUTION_H_
