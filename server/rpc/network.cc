#include "server/rpc/network.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cache/digest.h"
#include "proto/address.h"

namespace cujit::rpc {
namespace {

// Comparing digests takes a time that says nothing of the token.
bool IsToken(std::string_view given, const std::string& token) {
  return !token.empty() && cache::Digest::Of(given) == cache::Digest::Of(token);
}

bool Lacks(const std::string& pem, std::string_view mark) {
  return !pem.empty() && !absl::StrContains(pem, mark);
}

}  // namespace

absl::Status Network::Check() const {
  const bool authenticates = !client_ca.empty() || !token.empty() || !read_only_token.empty();
  const std::pair<bool, const char*> mistakes[] = {
      {address.empty() && (authenticates || !certificate.empty()),
       "the TLS and token flags need --listen"},
      {certificate.empty() != key.empty(), "--tls-cert and --tls-key go together"},
      {Lacks(certificate, "CERTIFICATE-----"), "--tls-cert holds no certificate in PEM"},
      {Lacks(key, "PRIVATE KEY-----"), "--tls-key holds no private key in PEM"},
      {Lacks(client_ca, "CERTIFICATE-----"), "--tls-client-ca holds no certificate in PEM"},
      {!client_ca.empty() && certificate.empty(), "--tls-client-ca needs --tls-cert and --tls-key"},
      {!read_only_names.empty() && client_ca.empty(), "--read-only-client needs --tls-client-ca"},
      {!std::ranges::all_of(token + read_only_token, absl::ascii_isprint),
       "a token file must hold one line of ASCII"},
      {!token.empty() && token == read_only_token, "the two token files hold the same token"},
      {!address.empty() && !IsLoopback(address) && (certificate.empty() || !authenticates),
       "beyond loopback, --listen needs --tls-cert and --tls-key, and --tls-client-ca or a token "
       "file"},
  };
  for (const auto& [applies, message] : mistakes) {
    if (applies) return absl::InvalidArgumentError(message);
  }
  return absl::OkStatus();
}

absl::StatusOr<api::Peer> Network::Identify(
    std::string_view authorization, const std::optional<std::vector<std::string>>& names) const {
  using api::Peer;
  if (names) {
    const bool reads_only = std::ranges::find_first_of(*names, read_only_names) != names->end();
    return Peer{reads_only ? Peer::kReader : Peer::kUser,
                names->empty() ? "" : "cert:" + names->front()};
  }
  if (client_ca.empty() && token.empty() && read_only_token.empty()) return Peer{Peer::kUser};
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "this daemon needs a token (CUJIT_CLIENT_TOKEN_FILE) or a client certificate "
        "(CUJIT_CLIENT_CERT)");
  }
  authorization.remove_prefix(kScheme.size());
  if (IsToken(authorization, token)) return Peer{Peer::kUser, "token"};
  if (IsToken(authorization, read_only_token)) return Peer{Peer::kReader};
  return absl::UnauthenticatedError("the token is not this daemon's");
}

}  // namespace cujit::rpc
