#include "server/files/node_files.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <filesystem>

#include "tests/support/scratch.h"

namespace cujit::files {
namespace {

TEST(DigestMemo, GivesAStateOnlyForWhatIsTrueOfThePath) {
  const testing::Scratch files;
  const std::string header = files.Write("a.h", "text");
  std::filesystem::create_symlink("loop", files / "loop");
  DigestMemo memo;
  EXPECT_EQ(memo.Look(header, false)->state.type, cache::PATH_TYPE_REGULAR);
  EXPECT_EQ(memo.Look(header + "/b.h", false)->state.type, cache::PATH_TYPE_ABSENT);
  EXPECT_EQ(memo.Look(files / "loop", false)->state.type, cache::PATH_TYPE_UNREADABLE);

  // It opens, and gives an I/O error when it is read from the start.
  EXPECT_TRUE(absl::IsUnavailable(memo.Look("/proc/self/mem", false).status()));

  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit none = {0, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const absl::Status without_descriptors = memo.Look(header, false).status();
  setrlimit(RLIMIT_NOFILE, &before);
  EXPECT_TRUE(absl::IsUnavailable(without_descriptors)) << without_descriptors;
}

}  // namespace
}  // namespace cujit::files
