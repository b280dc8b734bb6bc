#ifndef CUJIT_TESTS_FUZZ_FUZZ_TARGET_H_
#define CUJIT_TESTS_FUZZ_FUZZ_TARGET_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/scratch.h"

namespace cujit::fuzz {

// One parser under test. The function that makes a target may keep files in `folder`, which
// outlives it.
struct FuzzTarget {
  // Inputs that `parse` accepts. They are libFuzzer's seeds.
  std::vector<std::string> samples;
  // Says whether the parser accepted the input, and aborts if it broke its contract.
  std::function<bool(std::string_view)> parse;
};

// Cubins, LTO-IR, fatbins, objects and archives.
FuzzTarget BinariesTarget(const testing::Scratch& folder);
// Encodings, PTX, include prefixes, targets and versions.
FuzzTarget TextTarget(const testing::Scratch& folder);

// The local socket's frames, and the drop-in's reader of what is in them.
FuzzTarget FramesTarget(const testing::Scratch& folder);
FuzzTarget MessagesTarget(const testing::Scratch& folder);

// The store's rows, and the cache's records.
FuzzTarget RowsTarget(const testing::Scratch& folder);
FuzzTarget RecordsTarget(const testing::Scratch& folder);

// The files of `cujit run --record`.
FuzzTarget RecordingTarget(const testing::Scratch& folder);
// Those of `cujit export`.
FuzzTarget ExportTarget(const testing::Scratch& folder);

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline bool LiesWithin(std::string_view part, std::string_view whole) {
  return part.empty() || (part.begin() >= whole.begin() && part.end() <= whole.end());
}

}  // namespace cujit::fuzz

#endif  // CUJIT_TESTS_FUZZ_FUZZ_TARGET_H_
