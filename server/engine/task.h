#ifndef CUJIT_SERVER_ENGINE_TASK_H_
#define CUJIT_SERVER_ENGINE_TASK_H_

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "cache/key.h"
#include "cujit/v1/compile.pb.h"
#include "cujit/v1/files.pb.h"
#include "server/engine/executor.h"
#include "server/engine/file_source.h"
#include "server/engine/tool.h"

// What the engine is given, and what it gives back.
namespace cujit::engine {

// An action with its key, and the means to run it. A job shares it, and may outlive the request.
struct Task {
  Task(Tool& tool, v1::Action action)
      : tool(tool), action(std::move(action)), key(cache::Key::Of(this->action)) {}

  Tool& tool;
  const v1::Action action;
  const cache::Key key;
  // What its client says of it, if anything.
  v1::Description description;
  // Null if the daemon cannot run it.
  std::unique_ptr<Executor> worker;
  // Null if it sees none of the node's files.
  std::shared_ptr<FileSource> node_files;
  // Whether callers can run it, so that the cache may hold what they have handed in.
  bool open_to_callers = false;
  // Whether it adds to its tool's hits and compiles.
  bool counted = true;
  // Whether it is of any use to other nodes.
  bool for_fleet = true;
  // What is known beforehand, as when an input came from a step that does not repeat.
  Repeats repeats = Repeats::kYes;
};

// Who wants the outcome. One serves for all the tasks of a request.
struct Requester {
  // Such as "uid:1000". What one user hands in serves no other.
  std::string user;
  std::optional<uint32_t> uid;
  // Equal for the requests of one client. Clients take turns at the workers.
  uint64_t client = 0;
  // Never unspecified.
  v1::Priority priority = v1::PRIORITY_NORMAL;
  std::stop_token stop;
  std::shared_ptr<FileSource> files;
  // Null unless it can run actions itself. It may then be silent for `lease` at a time.
  Executor* executor = nullptr;
  absl::Duration lease;
  // How long it will wait for a free worker, or for another client that has fallen silent.
  absl::Duration patience = absl::InfiniteDuration();
  // Called once for each task that has to wait for a job. Its error refuses the task.
  std::function<absl::Status()> admit;
};

struct Answer {
  cache::EntryPtr entry;
  v1::CacheOutcome source = v1::CACHE_OUTCOME_HIT;
  Repeats repeats = Repeats::kYes;
  double queue_seconds = 0;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_TASK_H_
