#ifndef CUJIT_CACHE_KEY_H_
#define CUJIT_CACHE_KEY_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/cord.h"
#include "cache/digest.h"
#include "cujit/v1/action.pb.h"

namespace cujit::cache {

// Names an action in the cache. Its material is an encoding of the action that is our own, since
// Protobuf's may change between versions. docs/cache.md gives it.
class Key {
 public:
  static Key Of(const v1::Action& action);

  // For material that another recipe has made. Only its hashes are kept.
  static Key OfMaterial(const absl::Cord& material);

  // For tests of collisions.
  Key(std::string material, std::string hash)
      : material_(std::move(material)), hash_(std::move(hash)) {}

  // The key under which outcomes that this user has handed in are kept, apart from all others.
  Key For(std::string_view user) const;

  // The XXH3-128 of the material. Collisions can be crafted, so a match must be confirmed: in
  // memory by ==, and elsewhere by digest().
  const std::string& hash() const { return hash_; }
  // The SHA-256 of the material. It takes far longer than ==.
  Digest digest() const { return digest_ ? *digest_ : Digest::Of(material_); }
  // The memory that it takes.
  size_t size() const { return material_.size(); }

  bool operator==(const Key&) const = default;

 private:
  std::string material_;
  std::string hash_;
  std::optional<Digest> digest_;  // Set in place of the material.
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_KEY_H_
