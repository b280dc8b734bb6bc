#include "client/common/disk.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/command.h"
#include "tests/support/scratch.h"

namespace cujit::common {
namespace {

namespace fs = std::filesystem;

class Files : public ::testing::Test {
 protected:
  Files() {
    for (const char* name : {"work/a.h", "inc/b.h", "include/secret.h"}) root.Write(name, name);
  }

  Disk Open(bool restricted = false) const {
    Disk disk(root / "work");
    if (restricted) disk.Restrict(RootsOf("k.cu", {"-DX", "-I", "../inc", "-I../none/yet"}));
    return disk;
  }

  uint64_t SettledStamp(const std::string& path) const {
    EXPECT_TRUE(testing::Eventually([&] { return Open().Read(path).stamp != 0; }));
    return Open().Read(path).stamp;
  }

  testing::Scratch root;
};

TEST_F(Files, ReadSaysWhatIsAtAPath) {
  EXPECT_EQ(Open().Read("a.h").data, "work/a.h");
  EXPECT_EQ(Open().Read("a.h/b.h").type, DiskFile::kAbsent);
  EXPECT_EQ(Open().Read(".").type, DiskFile::kDirectory);
  ASSERT_EQ(mkfifo((root / "work/pipe").c_str(), 0600), 0);
  EXPECT_EQ(Open().Read("pipe").type, DiskFile::kRefused);
  EXPECT_EQ(Open().Read("/dev/zero").type, DiskFile::kRefused);
  EXPECT_EQ(Open().Read("/proc/uptime").stamp, 0);
}

TEST_F(Files, AStampVouchesOnlyForAnOldFileAndFailsAtAnyChange) {
  EXPECT_EQ(Open().Read("a.h").stamp, 0);
  const uint64_t stamp = SettledStamp("a.h");
  EXPECT_TRUE(Open().Unchanged("a.h", stamp));
  const auto time = fs::last_write_time(root / "work/a.h");
  root.Write("work/a.h", "WORK/A.H");
  fs::last_write_time(root / "work/a.h", time);
  EXPECT_FALSE(Open().Unchanged("a.h", stamp));

  const uint64_t absent = Open().Read("new/deep/c.h").stamp;
  EXPECT_TRUE(Open().Unchanged("new/deep/c.h", absent));
  fs::create_directory_symlink("../elsewhere", root / "work/new");
  EXPECT_TRUE(Open().Unchanged("new/deep/c.h", absent));
  root.Write("elsewhere/deep/c.h", "");
  EXPECT_FALSE(Open().Unchanged("new/deep/c.h", absent));
}

TEST_F(Files, AStrangerLearnsOnlyOfTheRequestsFolders) {
  EXPECT_EQ(Open(true).Read("a.h").data, "work/a.h");
  EXPECT_EQ(Open(true).Read(root / "inc/b.h").data, "inc/b.h");
  EXPECT_EQ(Open(true).Read("../inc/").type, DiskFile::kDirectory);
  EXPECT_TRUE(Open(true).Unchanged("../inc/b.h", SettledStamp("../inc/b.h")));
  for (const char* path : {"../inc/none.h", "../inc/no/none.h", "../none/yet/c.h"}) {
    EXPECT_EQ(Open(true).Read(path).type, DiskFile::kAbsent) << path;
    EXPECT_TRUE(Open(true).Unchanged(path, SettledStamp(path))) << path;
  }
  fs::create_symlink(root / "include/secret.h", root / "work/link.h");
  fs::create_symlink(root / "include/none.h", root / "work/dangling.h");
  fs::create_directory_symlink(root / "include", root / "work/folder");
  for (const std::string path :
       {"../include/secret.h", "../include/none.h", "../gone/none.h", "link.h", "dangling.h",
        "folder/secret.h", "../inc/../include/secret.h", ".."}) {
    EXPECT_EQ(Open(true).Read(path).type, DiskFile::kRefused) << path;
    EXPECT_FALSE(Open(true).Unchanged(path, SettledStamp(path))) << path;
  }
}

TEST_F(Files, OnlyAFolderThatIsAbsentIsReplacedInAName) {
  EXPECT_FALSE(FolderIsAbsent("k.cu", root.path()));
  EXPECT_FALSE(FolderIsAbsent("inc/k.cu", root.path()));
  EXPECT_TRUE(FolderIsAbsent("gone/k.cu", root.path()));
  EXPECT_TRUE(FolderIsAbsent(root / "gone/k.cu", ""));
}

}  // namespace
}  // namespace cujit::common
