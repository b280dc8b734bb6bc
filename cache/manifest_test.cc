#include "cache/manifest.h"

#include <gtest/gtest.h>

#include <vector>

namespace cujit::cache {
namespace {

PathState FileWith(std::string_view text, uint64_t inode = 0) {
  return {PATH_TYPE_REGULAR, Digest::Of(text), 1, inode};
}

// Records paths that are as in `then`, and compares them with `now`.
std::optional<int> Difference(const std::vector<PathState>& then,
                              const std::vector<PathState>& now) {
  PathListing listing;
  PathRecords rows;
  for (const PathState& state : then) rows.Add(listing.Record("a.h", state));
  return FirstDifference(rows, now);
}

TEST(Manifest, ARowHoldsOnlyForTheSameTypeAndText) {
  const PathState absent;
  EXPECT_EQ(Difference({absent, FileWith("x")}, {absent, FileWith("x")}), std::nullopt);
  EXPECT_EQ(Difference({absent, FileWith("x")}, {absent, FileWith("y")}), 1);
  EXPECT_EQ(Difference({absent, FileWith("x")}, {{PATH_TYPE_DIRECTORY}, absent}), 0);
}

TEST(Manifest, TellsALinkFromACopy) {
  const PathState file = FileWith("x", 10);
  const PathState copy = FileWith("x", 11);
  EXPECT_EQ(Difference({file, file}, {copy, copy}), std::nullopt);
  EXPECT_EQ(Difference({file, file}, {file, copy}), 1);
  EXPECT_EQ(Difference({file, copy}, {file, file}), 1);
}

TEST(Manifest, EqualOnesAreOneObjectForAsLongAsItIsUsed) {
  ManifestRecord record;
  record.add_client()->set_path("a.h");
  std::shared_ptr<const Manifest> manifest = Manifest::Of(record);
  const std::string digest = manifest->digest();
  EXPECT_EQ(Manifest::Of(record), manifest);
  EXPECT_EQ(Manifest::Find(digest), manifest);
  manifest.reset();
  EXPECT_EQ(Manifest::Find(digest), nullptr);
}

}  // namespace
}  // namespace cujit::cache
