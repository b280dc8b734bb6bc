#ifndef CUJIT_SERVER_RPC_NETWORK_H_
#define CUJIT_SERVER_RPC_NETWORK_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/api/call.h"

namespace cujit::rpc {

// Who may call over TCP.
struct Network {
  // HOST:PORT. Empty for none.
  std::string address;
  // The text of each, in PEM.
  std::string certificate;
  std::string key;
  std::string client_ca;
  // Client certificates that bear one of these names may only read.
  std::vector<std::string> read_only_names;
  std::string token;
  std::string read_only_token;

  // Refuses what would let a stranger in, or a token travel in the clear.
  absl::Status Check() const;

  // `names` are those of a verified client certificate, if there is one.
  absl::StatusOr<api::Peer> Identify(std::string_view authorization,
                                     const std::optional<std::vector<std::string>>& names) const;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_NETWORK_H_
