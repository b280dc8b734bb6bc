#ifndef CUJIT_CACHE_MANIFEST_H_
#define CUJIT_CACHE_MANIFEST_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cache/digest.h"
#include "cache/records.pb.h"

namespace cujit::cache {

using PathRecords = google::protobuf::RepeatedPtrField<PathRecord>;

// What is at a path now.
struct PathState {
  PathType type = PATH_TYPE_ABSENT;
  Digest digest;  // Of a regular file.
  // Equal for two names of one file. Inode 0 is never equal to another.
  uint64_t device = 0;
  uint64_t inode = 0;
};

// The paths that a result depends on. Immutable but for the mark, so threads may share it.
struct Manifest : std::enable_shared_from_this<Manifest> {
  ManifestRecord record;
  // For whoever checks the toolkit's rows, to remember that they held.
  mutable std::atomic<uint64_t> toolkit_mark = 0;
};

// Turns the states of a list's paths into its rows. Feed it the paths in order, both when
// recording and when checking: a row says which earlier path is the same file.
class PathListing {
 public:
  PathRecord Record(std::string_view path, const PathState& state);
  bool Matches(const PathRecord& row, const PathState& state);

 private:
  uint32_t NextSameAs(const PathState& state);

  uint32_t rows_ = 0;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, uint32_t> first_rows_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_MANIFEST_H_
