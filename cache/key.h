#ifndef CUJIT_CACHE_KEY_H_
#define CUJIT_CACHE_KEY_H_

#include <string>
#include <utility>

namespace google::protobuf {
class Message;
}

namespace cujit::cache {

// Names one step of work, by everything that describes it.
class Key {
 public:
  // Covers every field that is set, so that a new field cannot be forgotten. The encoding is ours:
  // Protobuf's own may change between versions. Floating-point fields and maps are not allowed.
  static Key Of(const google::protobuf::Message& description);

  // For tests of collisions.
  Key(std::string material, std::string hash)
      : material_(std::move(material)), hash_(std::move(hash)) {}

  const std::string& material() const { return material_; }
  // The XXH3-128 of the material.
  const std::string& hash() const { return hash_; }

 private:
  std::string material_;
  std::string hash_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_KEY_H_
