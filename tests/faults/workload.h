#ifndef CUJIT_TESTS_FAULTS_WORKLOAD_H_
#define CUJIT_TESTS_FAULTS_WORKLOAD_H_

#include <atomic>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "client/cpp/client.h"

namespace cujit::faults {

using Random = std::mt19937_64;

// Requests whose right answers are known from direct calls of NVRTC, and a tally of the answers
// that came. Thread-safe.
class Workload {
 public:
  enum Kind {
    kRepeat,     // One of a few kernels, so mostly a hit.
    kHeader,     // One source, whose header differs from call to call.
    kFetch,      // One of those kernels by its digest.
    kBulk,       // A large finished cubin, which fills the store with no compile.
    kFresh,      // Never sent before.
    kMistake,    // Never sent before, and it does not compile.
    kTruncated,  // The start of a cubin.
    kAbandoned,  // Its caller gives up within a few milliseconds.
  };

  // Whether a call may end with that status and still count as a clear error.
  using Excuse = bool (*)(const absl::Status&);

  explicit Workload(Excuse excuse);

  // Makes one call and judges the answer. Says whether that was the right one.
  bool Send(Kind kind, const Client& client, Random& random);

  // Fails the run.
  void Fault(const std::string& what);

  bool failed() const { return faults_ > 0; }
  // How many kFresh and kMistake requests have been sent.
  uint64_t distinct() const { return distinct_; }
  void PrintTally();

 private:
  // What to count the answer as, or DATA_LOSS if it is wrong.
  absl::StatusOr<std::string> Call(Kind kind, const Client& client, Random& random);

  const Excuse excuse_;
  std::vector<std::string> cubins_;
  std::atomic<uint64_t> distinct_ = 0;
  std::atomic<uint64_t> faults_ = 0;
  std::mutex mutex_;
  std::map<std::string, uint64_t> tally_;
};

}  // namespace cujit::faults

#endif  // CUJIT_TESTS_FAULTS_WORKLOAD_H_
