#ifndef CUJIT_BASE_BYTES_H_
#define CUJIT_BASE_BYTES_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/cord.h"

// Inputs and outputs travel as Cords, so that copying a message shares their bytes. In the daemon
// every such Cord is flat: these functions make them so.
namespace cujit {

// Shares `bytes`, which stay valid for as long as `owner` lives.
inline absl::Cord ShareBytes(std::string_view bytes, std::shared_ptr<const void> owner) {
  return absl::MakeCordFromExternal(bytes, [owner = std::move(owner)] {});
}

inline absl::Cord OwnBytes(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  return ShareBytes(*owner, owner);
}

// For a Cord that Protobuf has parsed, which comes in pieces.
inline absl::Cord Flattened(absl::Cord cord) {
  cord.Flatten();
  return cord;
}

// Valid for as long as that very Cord is unchanged.
inline std::string_view BytesOf(const absl::Cord& flat) {
  const std::optional<std::string_view> bytes = flat.TryFlat();
  CHECK(bytes.has_value());
  return *bytes;
}

}  // namespace cujit

#endif  // CUJIT_BASE_BYTES_H_
