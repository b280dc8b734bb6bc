#include "client/launcher/fingerprint.h"

#include <fcntl.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <memory>

#include "base/unique_fd.h"

namespace cujit::launcher {
namespace {

constexpr size_t kPiece = 256 << 10;
constexpr size_t kOverlap = size_t{5} * PATH_MAX;

std::string BytesOf(XXH128_hash_t hash) {
  XXH128_canonical_t bytes;
  XXH128_canonicalFromHash(&bytes, hash);
  return {std::begin(bytes.digest), std::end(bytes.digest)};
}

}  // namespace

std::string Fingerprint(std::string_view bytes) {
  return BytesOf(XXH3_128bits(bytes.data(), bytes.size()));
}

std::string FingerprintInHex(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  char text[33];
  std::snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
  return text;
}

std::optional<std::string> FingerprintOfFile(
    int fd, const std::function<void(std::string_view piece)>& look) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(kPiece + kOverlap);
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (off_t offset = 0;;) {
    const ssize_t size = pread(fd, buffer.get(), kPiece + (look ? kOverlap : 0), offset);
    if (size < 0) return std::nullopt;
    if (size == 0) return BytesOf(XXH3_128bits_digest(&state));
    if (look) look(std::string_view(buffer.get(), size));
    const ssize_t fresh = std::min<ssize_t>(size, kPiece);
    XXH3_128bits_update(&state, buffer.get(), fresh);
    offset += fresh;
  }
}

std::optional<std::string> FingerprintAt(const std::string& path) {
  struct stat info;
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return std::nullopt;
  return FingerprintOfFile(UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)).get());
}

}  // namespace cujit::launcher
