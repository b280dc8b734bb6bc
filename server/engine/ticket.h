#ifndef CUJIT_SERVER_ENGINE_TICKET_H_
#define CUJIT_SERVER_ENGINE_TICKET_H_

#include "server/engine/scheduler.h"

namespace cujit::engine {

// One request's claim on one step. For one thread. Destroying it gives the claim up, which cancels
// the job if nobody else waits.
class Ticket {
 public:
  // `inputs` has the content of each of the step's feeds.
  Ticket(Scheduler& scheduler, const Call& call, plan::Step step, std::vector<plan::Content> inputs,
         Volatility volatility, std::shared_ptr<ClientFiles> files);
  ~Ticket() { Leave(); }
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  // Finds the result or sets a job going, without waiting for that. If the call may not wait, only
  // a hit in memory will do, and anything else is WouldBlock.
  absl::Status Begin();
  // RESOURCE_EXHAUSTED if the job waits longer than `queue_limit` for a worker.
  absl::StatusOr<StepOutcome> Await(absl::Duration queue_limit);

  // Instead of those two: the result in this node's cache, and why there is none.
  absl::StatusOr<std::optional<cache::Result>> Find();
  std::vector<v1::Difference> ExplainMiss();

  const plan::Step& step() const { return step_; }

 private:
  absl::StatusOr<bool> Holds(const cache::Manifest& manifest);
  std::shared_ptr<Flight> NewFlight() const;
  absl::Status AwaitLanding(absl::Duration queue_limit);
  // The outcome to give, for a hit that has been compiled again.
  StepOutcome Judge(absl::StatusOr<StepOutcome> fresh);
  void Leave();

  Scheduler& scheduler_;
  const Call& call_;
  plan::Step step_;
  std::vector<plan::Content> inputs_;
  const Volatility volatility_;
  const std::shared_ptr<ClientFiles> files_;
  const cache::Key key_;
  std::optional<StepOutcome> outcome_;
  std::optional<StepOutcome> hit_to_verify_;
  std::shared_ptr<Flight> flight_;
  bool leads_ = false;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_TICKET_H_
