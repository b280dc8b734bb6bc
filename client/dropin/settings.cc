#include "client/dropin/settings.h"

#include <algorithm>
#include <cstdlib>

#include "client/common/run_log.h"
#include "client/common/system.h"

namespace cujit::dropin {
namespace {

constexpr int64_t kQueueMilliseconds = 1500;

constinit std::atomic<const void*> slot = nullptr;

std::string Text(const char* variable) { return std::string(common::Variable(variable)); }

std::string Program(const char* variable) {
  return access(Text(variable).c_str(), X_OK) == 0 ? Text(variable) : "";
}

}  // namespace

const Settings& Settings::Get() {
  if (const void* settings = slot) return *static_cast<const Settings*>(settings);
  const std::string wait = Text("CUJIT_QUEUE_MS");
  const int64_t milliseconds =
      wait.empty() ? kQueueMilliseconds : std::max(0L, std::strtol(wait.c_str(), nullptr, 10));
  return Settle(slot, new Settings{.socket = Text("CUJIT_SOCKET"),
                                   .run_log = Text(common::kRunLogVariable),
                                   .run = Text(common::kRunVariable),
                                   .worker_program = Program("CUJIT_WORKER"),
                                   .starter_program = Program("CUJIT_STARTER"),
                                   .max_queue_seconds = static_cast<double>(milliseconds) / 1000,
                                   .session = common::RandomBytes(16)});
}

bool IsChosen(std::string_view tool) {
  const char* chosen = std::getenv("CUJIT_TOOLS");
  return chosen == nullptr || std::ranges::count(common::Split(chosen, ','), tool) > 0;
}

}  // namespace cujit::dropin
