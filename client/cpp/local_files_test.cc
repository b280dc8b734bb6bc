#include "client/cpp/local_files.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "tests/support/scratch.h"

namespace cujit {
namespace {

class Answers : public ::testing::Test {
 protected:
  Answers() {
    request.set_working_directory(root / "work");
    request.mutable_options()->add_include_path("../inc");
    for (const char* name : {"work/a.h", "inc/b.h", "include/secret.h"}) root.Write(name, name);
  }

  v1::File Ask(const std::string& path, bool restricted) const {
    v1::FileQuery query;
    query.add_paths(path);
    return LocalFiles(request, restricted).Answer(query).files(0);
  }

  testing::Scratch root;
  v1::CompileRequest request;
};

TEST_F(Answers, SayWhatIsAtAPath) {
  EXPECT_EQ(Ask("a.h", false).data(), "work/a.h");
  EXPECT_EQ(Ask("a.h/b.h", false).type(), v1::FILE_TYPE_ABSENT);
  EXPECT_EQ(Ask(".", false).type(), v1::FILE_TYPE_DIRECTORY);
  ASSERT_EQ(mkfifo((root / "work/pipe").c_str(), 0600), 0);
  EXPECT_EQ(Ask("pipe", false).type(), v1::FILE_TYPE_REFUSED);
  EXPECT_EQ(Ask("/dev/zero", false).type(), v1::FILE_TYPE_REFUSED);
}

TEST_F(Answers, ToAStrangerCoverOnlyTheRequestsFolders) {
  EXPECT_EQ(Ask("a.h", true).data(), "work/a.h");
  EXPECT_EQ(Ask("../inc/b.h", true).data(), "inc/b.h");
  EXPECT_EQ(Ask("../inc/none.h", true).type(), v1::FILE_TYPE_ABSENT);
  std::filesystem::create_symlink(root / "include/secret.h", root / "work/link.h");
  for (const std::string& path : {root / "include/secret.h", root / "include/none.h",
                                  root / "work/link.h", root / "inc/../include/secret.h"}) {
    EXPECT_EQ(Ask(path, true).type(), v1::FILE_TYPE_REFUSED) << path;
  }
}

}  // namespace
}  // namespace cujit
