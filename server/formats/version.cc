#include "server/formats/version.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace cujit::formats {
namespace {

struct Release {
  Version cuda;
  Version ptx;
  int lto_ir_minor;  // Byte 7 of the header. 0 where it has not been observed.
};

constexpr Release kReleases[] = {
    {{12, 0}, {8, 0}, 51},  {{12, 1}, {8, 1}, 0},   {{12, 2}, {8, 2}, 0},   {{12, 3}, {8, 3}, 0},
    {{12, 4}, {8, 4}, 71},  {{12, 5}, {8, 5}, 0},   {{12, 6}, {8, 5}, 84},  {{12, 7}, {8, 6}, 0},
    {{12, 8}, {8, 7}, 89},  {{12, 9}, {8, 8}, 93},  {{13, 0}, {9, 0}, 98},  {{13, 1}, {9, 1}, 107},
    {{13, 2}, {9, 2}, 114}, {{13, 3}, {9, 3}, 115}, {{13, 4}, {9, 4}, 120}, {{13, 5}, {9, 5}, 131},
};
constexpr int kLtoIrMajor = 2;

}  // namespace

std::optional<Version> Version::Parse(std::string_view text) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, '.');
  int numbers[3] = {};
  if (parts.size() > 3) return std::nullopt;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!absl::SimpleAtoi(parts[i], &numbers[i]) || numbers[i] < 0) return std::nullopt;
  }
  constexpr int kLargest = 9999;  // Keeps Number() from overflowing.
  if (numbers[0] > kLargest || numbers[1] > kLargest) return std::nullopt;
  return Version{numbers[0], numbers[1]};
}

std::string Version::Text() const { return absl::StrCat(major, ".", minor); }

std::string LtoVersion::Text() const {
  return absl::StrCat(container >> 8, ".", container & 0xff, "/", ir >> 8, ".", ir & 0xff);
}

Version PtxOfRelease(Version cuda) {
  for (const Release& release : kReleases) {
    if (release.cuda == cuda) return release.ptx;
  }
  return {cuda.major - 4, cuda.minor};  // The pattern of 11.x and 13.x.
}

std::optional<Version> ReleaseOfPtx(Version ptx) {
  for (const Release& release : kReleases) {
    if (release.ptx == ptx) return release.cuda;
  }
  return std::nullopt;
}

std::optional<Version> ReleaseOfLto(const LtoVersion& lto) {
  for (const Release& release : kReleases) {
    if (release.lto_ir_minor != 0 && lto.ir == kLtoIrMajor * 256 + release.lto_ir_minor) {
      return release.cuda;
    }
  }
  return std::nullopt;
}

}  // namespace cujit::formats
