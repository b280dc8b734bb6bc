#include "server/rpc/local_door.h"

#include "absl/strings/str_cat.h"

namespace cujit::rpc {
namespace {

constexpr std::chrono::milliseconds kPulsePeriod{200};

}  // namespace

absl::Status TooManyConnections(uint32_t limit) {
  return absl::ResourceExhaustedError(absl::StrCat("the daemon already has its limit of ", limit,
                                                   " connections (cujitd --max-connections)"));
}

LocalDoor::LocalDoor(engine::Engine& engine, Dispatcher& dispatcher, const DoorLimits& limits)
    : engine_(engine),
      dispatcher_(dispatcher),
      limits_(limits),
      threads_(limits.max_connections),
      pulse_([this](const std::stop_token& stop) { Pulse(stop); }) {}

void LocalDoor::Welcome(Visitor visitor) {
  const auto connection =
      std::make_shared<LocalConnection>(std::move(visitor), engine_, dispatcher_, limits_);
  const auto serve = [this, connection] {
    connection->Serve();
    dispatcher_.NoteActivity();
    const std::lock_guard lock(mutex_);
    connections_.erase(connection);
    changed_.notify_all();
  };
  const std::lock_guard lock(mutex_);
  if (connections_.size() >= limits_.max_connections || !threads_.Run(serve))
    return connection->Refuse(TooManyConnections(limits_.max_connections));
  connections_.insert(connection);
  if (connections_.size() == 1) changed_.notify_all();
}

bool LocalDoor::HasClients() {
  const std::lock_guard lock(mutex_);
  return !connections_.empty();
}

void LocalDoor::Pulse(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !connections_.empty(); }) &&
         !stop.stop_requested()) {
    changed_.wait_for(lock, stop, kPulsePeriod, [] { return false; });
    for (const std::shared_ptr<LocalConnection>& connection : connections_) connection->Pulse();
  }
}

void LocalDoor::Drain(absl::Time deadline) {
  std::unique_lock lock(mutex_);
  while (!connections_.empty()) {
    for (const std::shared_ptr<LocalConnection>& connection : connections_)
      connection->Close(/*even_in_a_call=*/absl::Now() >= deadline);
    changed_.wait_for(lock, std::chrono::milliseconds(10));
  }
}

}  // namespace cujit::rpc
