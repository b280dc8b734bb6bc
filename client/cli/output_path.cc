#include "client/cli/output_path.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace cujit::cli {

absl::Status CheckOutputPath(const std::string& path, std::string_view what,
                             std::string_view first_words) {
  std::error_code ignored;
  const std::filesystem::path absolute = std::filesystem::absolute(path, ignored);
  const std::filesystem::file_status there = std::filesystem::status(path, ignored);
  if (path.empty() || std::filesystem::is_directory(there))
    return absl::InvalidArgumentError(
        absl::StrCat(what, " needs the name of a file, not '", path, "'"));
  if (std::filesystem::exists(there) && !std::filesystem::is_regular_file(there))
    return absl::OkStatus();
  if (access(absolute.parent_path().c_str(), W_OK) != 0)
    return absl::InvalidArgumentError(ErrnoError("cannot write " + path).message());
  std::string start(first_words.size(), '\0');
  const UniqueFd old(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (FileStamp::Of(path).size > 0 &&
      (read(old.get(), start.data(), start.size()) < 0 || start != first_words))
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is not ", what, ", and would be overwritten"));
  return absl::OkStatus();
}

}  // namespace cujit::cli
