#include "cache/digest.h"

#include <openssl/sha.h>
#include <xxhash.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace cujit::cache {

Digest Digest::Of(std::string_view data) {
  Digest digest;
  SHA256(reinterpret_cast<const unsigned char*>(data.data()), data.size(),
         reinterpret_cast<unsigned char*>(digest.bytes_.data()));
  return digest;
}

absl::StatusOr<Digest> Digest::FromHex(std::string_view hex) {
  Digest digest;
  std::string bytes;
  if (!absl::HexStringToBytes(hex, &bytes) || bytes.size() != digest.bytes_.size()) {
    return absl::InvalidArgumentError(absl::StrCat("'", absl::CHexEscape(hex.substr(0, 80)),
                                                   "' is not a digest: a digest is 64 hex digits"));
  }
  bytes.copy(digest.bytes_.data(), bytes.size());
  return digest;
}

std::string Digest::Hex() const { return absl::BytesToHexString(bytes()); }

std::string FastHash(std::string_view data, std::string_view salt) {
  const XXH64_hash_t seed = salt.empty() ? 0 : XXH3_64bits(salt.data(), salt.size());
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits_withSeed(data.data(), data.size(), seed));
  return {reinterpret_cast<const char*>(hash.digest), sizeof hash.digest};
}

}  // namespace cujit::cache
