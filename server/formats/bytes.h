#ifndef CUJIT_SERVER_FORMATS_BYTES_H_
#define CUJIT_SERVER_FORMATS_BYTES_H_

#include <cstdint>
#include <cstring>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace cujit::formats {

// Bounds-checked reads of untrusted little-endian data. `what` names the piece in the rejection.

inline absl::StatusOr<std::string_view> Slice(std::string_view bytes, uint64_t offset,
                                              uint64_t size, std::string_view what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    return Rejection(absl::StrCat("it is cut short or damaged: ", what, " takes ", size,
                                  " bytes at offset ", offset, " of ", bytes.size()));
  }
  return bytes.substr(offset, size);
}

template <typename T>
absl::StatusOr<T> Read(std::string_view bytes, uint64_t offset, std::string_view what) {
  CUJIT_ASSIGN_OR_RETURN(const std::string_view piece, Slice(bytes, offset, sizeof(T), what));
  T value;
  std::memcpy(&value, piece.data(), piece.size());
  return value;
}

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_BYTES_H_
