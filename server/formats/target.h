#ifndef CUJIT_SERVER_FORMATS_TARGET_H_
#define CUJIT_SERVER_FORMATS_TARGET_H_

#include <string>
#include <string_view>

#include "base/status.h"

namespace cujit::formats {

// A GPU architecture.
struct Target {
  enum Features : char {
    kPortable = 0,
    kFamily = 'f',    // Uses what one family of chips has.
    kSpecific = 'a',  // Uses what one chip has.
  };

  // Takes sm_90, sm_90a, sm_100f and compute_90 in either case, and 90 or 9.0 for sm_90.
  static absl::StatusOr<Target> Parse(std::string_view text);

  // As it was asked for: "sm_90a" or "compute_90a".
  std::string Text() const { return is_virtual ? Virtual() : Real(); }
  std::string Real() const;
  std::string Virtual() const;

  // Whether PTX or LTO-IR made for `code` can be compiled for this target.
  bool Compiles(const Target& code) const;
  // Whether a cubin made for `code` can stand for one made for this target.
  bool Runs(const Target& code) const;

  bool operator==(const Target&) const = default;

  int sm = 0;
  Features features = kPortable;
  bool is_virtual = false;
};

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_TARGET_H_
