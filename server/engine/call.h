#ifndef CUJIT_SERVER_ENGINE_CALL_H_
#define CUJIT_SERVER_ENGINE_CALL_H_

#include <functional>
#include <optional>
#include <stop_token>
#include <string_view>

#include "absl/status/statusor.h"
#include "cujit/v1/files.pb.h"

namespace cujit::engine {

// Who is calling, as a front door has found out.
struct Peer {
  enum Role { kReader, kUser, kOwner };

  auto operator<=>(const Peer&) const = default;

  Role role = kUser;
  // Unknown over a network.
  std::optional<uint32_t> user;
  // The daemon's own user in its own mount namespace, who may name libraries for it to load.
  bool trusted = false;
};

// Puts a question to the client and waits. Called from any thread, one call at a time. It must
// fail, not hang, once the client has gone.
using AskClient = std::function<absl::StatusOr<v1::FileAnswer>(const v1::FileQuery&)>;

// How a request is being served.
struct Call {
  Peer peer;
  // Equal for the calls of one client. Clients take turns at the workers.
  uint64_t client = 0;
  // False on a thread that must not block: the answer then comes from memory or is WouldBlock.
  bool may_wait = true;
  std::stop_token stop;
  // Null if the client shows no files.
  AskClient ask_client;
  std::string session;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_CALL_H_
