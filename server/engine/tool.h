#ifndef CUJIT_SERVER_ENGINE_TOOL_H_
#define CUJIT_SERVER_ENGINE_TOOL_H_

#include <optional>
#include <string>
#include <utility>

#include "base/counter.h"
#include "cache/entry.h"
#include "cache/key.h"
#include "server/engine/executor.h"

namespace cujit::engine {

// One compiler, as far as the engine needs to know it. By itself this class serves for a tool that
// only callers run. executors::WorkerTool adds what running one in a worker takes. Thread-safe.
class Tool {
 public:
  // Its share of the counters.
  struct Counts {
    Counter compiles;
    Counter hits;
    Counter joined;
  };

  explicit Tool(std::string name) : name_(std::move(name)) {}
  virtual ~Tool() = default;

  // What its actions have as their `tool`.
  const std::string& name() const { return name_; }
  Counts& counts() { return counts_; }

  // Whether the action would give the same outcome again, to judge by it and the files it has read.
  virtual Repeats RepeatsOf(const v1::Action& /*action*/, const JobFiles& /*files*/) const {
    return Repeats::kYes;
  }

  // INVALID_ARGUMENT if this tool could not have given the outcome that a caller has handed in.
  virtual absl::Status CheckOutcome(const v1::Action& /*action*/,
                                    const v1::Outcome& /*outcome*/) const {
    return absl::OkStatus();
  }

  // The key that an earlier release gave this action. Entries under it are served, and copied to
  // the present key, unless IsSpoilt says that a fault mended since may have reached them.
  virtual std::optional<cache::Key> FormerKey(const v1::Action& /*action*/) const {
    return std::nullopt;
  }
  virtual bool IsSpoilt(const v1::Action& /*action*/, const cache::Entry& /*former*/) const {
    return false;
  }

 private:
  const std::string name_;
  Counts counts_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_TOOL_H_
