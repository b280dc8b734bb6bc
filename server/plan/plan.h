#ifndef CUJIT_SERVER_PLAN_PLAN_H_
#define CUJIT_SERVER_PLAN_PLAN_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proto/places.h"
#include "server/options/settings.h"
#include "server/plan/unit.h"
#include "server/toolkit/inventory.h"

namespace cujit::plan {

// Where a job's input comes from.
struct Feed {
  Content content;
  int step = -1;  // If not negative, that step's output instead.
};

struct Step {
  // Its inputs have no data yet: there is one feed for each.
  worker::Job job;
  std::vector<Feed> feeds;
  // Points into the inventory. Null for BACKEND_NONE.
  const worker::Setup* setup = nullptr;
  std::string toolkit_id;
  // The backend's CUDA release.
  formats::Version release;
  std::vector<toolkit::Mount> mounts;
  // Steps of one stage may run side by side, and feed later stages only.
  int stage = 0;
  // What to add to the error if this step finds a symbol undefined.
  std::string advice;
};

// The last step gives the result.
struct Plan {
  v1::Route route = v1::ROUTE_DIRECT;
  std::vector<Step> steps;
  // Keeps what the steps point into.
  std::shared_ptr<const toolkit::Inventory> inventory;
  // The log has timings, so no result is stored.
  bool timed = false;
};

// What the planner may ask of the node. The functions may give WouldBlock.
struct Node {
  std::shared_ptr<const toolkit::Inventory> inventory;
  // The driver, measured.
  std::function<absl::StatusOr<worker::Library>()> gpus;
  // A device library, with all of its images read.
  std::function<absl::StatusOr<std::shared_ptr<const Unit>>(const std::string& path)> load_library;
};

// A request, read.
struct Task {
  const v1::CompileRequest& request;
  options::Settings settings;
  std::vector<Unit> units;
};

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_PLAN_H_
