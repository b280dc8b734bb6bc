#ifndef CUJIT_SERVER_ENGINE_FLIGHT_H_
#define CUJIT_SERVER_ENGINE_FLIGHT_H_

#include <condition_variable>
#include <stop_token>

#include "absl/time/clock.h"
#include "cache/fleet.h"
#include "server/engine/client_files.h"
#include "server/plan/plan.h"

namespace cujit::engine {

// Why a successful result must not be kept.
enum class Volatility { kNone, kTimeMacro, kTimed };

struct StepOutcome {
  std::string error;  // Why the input was rejected. Empty on success.
  int result_code = 0;
  cache::Result result;  // Without an artifact on failure.
  v1::CacheOutcome cache = v1::CACHE_OUTCOME_MISS;
  bool stored = false;
  Volatility volatility = Volatility::kNone;
  double queue_seconds = 0;
  // It looked for a file of the client's.
  bool asked_client = false;
};

// One job, from its first request until its end.
struct Flight {
  enum Stage { kConsulting, kQueued, kRunning, kDone };

  const cache::Key key;
  // Its job has all its data, and its setup is the one below.
  const plan::Step step;
  const worker::Setup setup;
  const Volatility volatility;
  // Of the first request.
  const std::optional<uint32_t> user;
  const uint64_t client;
  // It checks a hit, so it must be a plain compile on this node.
  const bool verifies;

  // The job's thread writes these; the waiters read them once it is done.
  std::shared_ptr<ClientFiles> provider;  // Whose files the manifest is known to be true for.
  std::shared_ptr<const cache::Manifest> manifest = std::make_shared<cache::Manifest>();
  bool start_over = false;  // No waiter's files could carry the job on.
  absl::StatusOr<StepOutcome> outcome = absl::CancelledError();
  cache::Fleet::Lease lease;

  // While the job waits for a client's answer: whose, and since when.
  std::atomic<const ClientFiles*> asked = nullptr;
  std::atomic<int64_t> asked_at_ns = 0;

  // Under the scheduler's lock.
  Stage stage = kConsulting;
  absl::Time queued;
  std::vector<std::shared_ptr<ClientFiles>> waiters;
  std::stop_source stop;
  std::condition_variable_any changed;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_FLIGHT_H_
