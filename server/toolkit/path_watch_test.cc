#include "server/toolkit/path_watch.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>

#include "tests/support/scratch.h"

namespace cujit::toolkit {
namespace {

namespace fs = std::filesystem;

class Watching : public ::testing::Test {
 protected:
  void SetUp() override {
    root.Write("v1/include/a.h", "1");
    root.Write("v2/include/a.h", "2");
    fs::create_directory_symlink("v1", root / "cuda");
    if (!watch.Add(root.path())) GTEST_SKIP() << "this file system cannot be watched";
  }

  bool Notices(const std::string& path, const std::function<void()>& change) {
    const uint64_t before = watch.Epoch();
    EXPECT_TRUE(watch.Add(root / path));
    change();
    return watch.Epoch() != before;
  }

  testing::Scratch root;
  PathWatch watch;
};

TEST_F(Watching, NoticesAWriteByAnyName) {
  EXPECT_TRUE(Notices("cuda/include/a.h", [&] { root.Write("v1/include/a.h", "3"); }));
  fs::create_hard_link(root / "v1/include/a.h", root / "v2/twin.h");
  EXPECT_TRUE(Notices("cuda/include/a.h", [&] { root.Write("v2/twin.h", "4"); }));
}

TEST_F(Watching, NoticesWhatWasAbsentAppear) {
  EXPECT_TRUE(Notices("cuda/include/deep/b.h", [&] { root.Write("v1/include/deep/b.h", ""); }));
  EXPECT_TRUE(Notices("cuda/lib*", [&] { root.Write("v1/libnvrtc.so", ""); }));
}

TEST_F(Watching, NoticesAChangeOnTheWay) {
  EXPECT_TRUE(Notices("cuda/include/a.h", [&] {
    fs::create_directory_symlink("v2", root / "next");
    fs::rename(root / "next", root / "cuda");
  }));
  EXPECT_TRUE(
      Notices("cuda/include/a.h", [&] { fs::rename(root / "v2/include", root / "v2/old"); }));
}

TEST_F(Watching, IgnoresReadsAndNeighbours) {
  EXPECT_FALSE(Notices("cuda/include/a.h", [&] {
    testing::Slurp(root / "v1/include/a.h");
    root.Write("v1/include/other.h", "");
    root.Write("v2/include/a.h", "5");
  }));
}

TEST_F(Watching, AdmitsWhatItCannotWatch) {
  fs::create_symlink("loop", root / "loop");
  EXPECT_FALSE(watch.Add(root / "loop"));
  EXPECT_FALSE(watch.Add("/proc/self/status"));
}

}  // namespace
}  // namespace cujit::toolkit
