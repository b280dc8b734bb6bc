// Holds the C++ client to tests/data/shown_paths.txt, which explains its own format.

#include "client/cpp/local_files.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/text_format.h"
#include "tests/support/command.h"
#include "tests/support/scratch.h"

namespace cujit {
namespace {

std::string Repeated(std::string_view folder, size_t count) {
  return absl::StrJoin(std::vector(count, folder), "/");
}

v1::File Ask(const v1::CompileRequest& request, const std::string& path, bool stranger) {
  v1::FileQuery query;
  query.add_paths(path);
  return AnswerFromDisk(query, request, {}, stranger).files(0);
}

// A daemon can ask what is at a path, or whether that has changed. The rule covers both questions.
void ExpectShown(const v1::CompileRequest& request, const std::string& path, bool shown) {
  const v1::File truth = Ask(request, path, /*stranger=*/false);
  const v1::File told = Ask(request, path, /*stranger=*/true);
  EXPECT_EQ(told.type(), shown ? truth.type() : v1::FILE_TYPE_REFUSED);
  EXPECT_EQ(told.type() != v1::FILE_TYPE_REFUSED, shown);
  EXPECT_EQ(told.data(), shown ? truth.data() : "");
  v1::FileQuery query;
  query.add_known_paths(path);
  query.add_known_stamps(truth.stamp());
  EXPECT_EQ(AnswerFromDisk(query, request, {}, /*stranger=*/true).changed().empty(),
            shown && truth.stamp() != 0);
}

TEST(AnswerFromDisk, ShowsAStrangerExactlyThePathsOfTheSharedCases) {
  const testing::Scratch root;
  const std::string text = absl::StrReplaceAll(
      testing::Slurp("tests/data/shown_paths.txt"),
      {{"$ROOT", root.path()}, {"$DEEP", Repeated("d", 1500)}, {"$LONG", Repeated(".", 2100)}});
  std::string newest_file;
  v1::CompileRequest request;
  int checked = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (line.starts_with('#')) continue;
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    const auto& [keyword, rest] = parts;
    const std::vector<std::string> paths = absl::StrSplit(rest, ' ');
    if (keyword == "file") {
      newest_file = root.Write(rest, rest);
    } else if (keyword == "link") {
      std::filesystem::create_symlink(paths.at(1), root / paths.at(0));
    } else if (keyword == "request") {
      request.Clear();
      request.set_working_directory(root / "work");
      ASSERT_TRUE(google::protobuf::TextFormat::MergeFromString(rest, &request)) << line;
      // A file gets a stamp only once it is some seconds old.
      ASSERT_TRUE(testing::Eventually(
          [&] { return Ask(request, newest_file, /*stranger=*/false).stamp() != 0; }));
    } else {
      ASSERT_TRUE(keyword == "shown" || keyword == "refused") << line;
      for (const std::string& path : paths) {
        SCOPED_TRACE(keyword + " " + path.substr(0, 200) + " for " + request.ShortDebugString());
        ExpectShown(request, path, keyword == "shown");
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace cujit
