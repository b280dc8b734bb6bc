#ifndef CUJIT_SERVER_FORMATS_VERSION_H_
#define CUJIT_SERVER_FORMATS_VERSION_H_

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cujit::formats {

// A CUDA release or a PTX ISA.
struct Version {
  // "13.0", "13.0.88" (the patch is dropped) or "13" (13.0).
  static std::optional<Version> Parse(std::string_view text);
  // From major * 1000 + minor * 10, as CUDA_VERSION has it.
  static Version FromNumber(int number) { return {number / 1000, number % 1000 / 10}; }

  int Number() const { return major * 1000 + minor * 10; }
  std::string Text() const;
  auto operator<=>(const Version&) const = default;

  int major = 0;
  int minor = 0;
};

// NVRTC has precompiled headers from this release on.
inline constexpr Version kFirstReleaseWithPch = {12, 8};
// From this one, NVRTC and nvJitLink start the driver for a cache of their own unless told not to.
// The flag changes no output, and older releases refuse it.
inline constexpr Version kFirstReleaseWithCache = {12, 9};

// The three versions in an LTO-IR header, each as major * 256 + minor. None is a CUDA release.
struct LtoVersion {
  // A linker takes LTO-IR only if none of the three is above its own.
  bool Accepts(const LtoVersion& input) const {
    return input.container <= container && input.ir <= ir && input.debug <= debug;
  }
  // As "1.65/2.98".
  std::string Text() const;

  uint16_t container = 0;
  uint16_t ir = 0;
  uint16_t debug = 0;
};

// The PTX ISA that a CUDA release writes and its driver reads.
Version PtxOfRelease(Version cuda);

// The first release that writes this. For messages only: decisions compare the versions themselves.
std::optional<Version> ReleaseOfPtx(Version ptx);
std::optional<Version> ReleaseOfLto(const LtoVersion& lto);

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_VERSION_H_
