#include "client/cpp/local_files.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"

namespace cujit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestFile = size_t{128} << 20;

v1::File OfType(v1::FileType type, std::string_view reason = "") {
  v1::File file;
  file.set_type(type);
  file.set_reason(reason);
  return file;
}

v1::File OfError() {
  if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG)
    return OfType(v1::FILE_TYPE_ABSENT);
  if (errno == EACCES) return OfType(v1::FILE_TYPE_UNREADABLE);
  return OfType(v1::FILE_TYPE_REFUSED, ErrnoError("it cannot be opened").message());
}

// With symbolic links resolved as far as it exists; empty if that cannot be done.
fs::path RealPath(const fs::path& path) {
  std::error_code ignored;
  const fs::path real = fs::weakly_canonical(path, ignored);
  return real.has_filename() ? real : real.parent_path();
}

}  // namespace

LocalFiles::LocalFiles(const v1::CompileRequest& request, bool restricted)
    : working_directory_(request.working_directory()), restricted_(restricted) {
  if (!restricted) return;
  const auto show = [&](const fs::path& path) {
    if (fs::path real = RealPath(working_directory_ / path); !real.empty())
      shown_.push_back(std::move(real));
  };
  show(".");
  show(fs::path(request.options().name()).parent_path());
  for (const v1::Input& input : request.inputs()) show(fs::path(input.name()).parent_path());
  for (const std::string& path : request.options().include_path()) show(path);
  for (const std::string& path : request.options().pre_include()) show(path);
}

bool LocalFiles::MayShow(const fs::path& path) const {
  const fs::path real = RealPath(path);
  return std::ranges::any_of(shown_, [&](const fs::path& root) {
    return std::ranges::mismatch(root, real).in1 == root.end();
  });
}

v1::File LocalFiles::Describe(const fs::path& path) const {
  if (restricted_ && !MayShow(path)) {
    return OfType(v1::FILE_TYPE_REFUSED,
                  "the daemon is not this user's own, and the path is outside the include folders. "
                  "Add its folder with -I.");
  }
  struct stat info;
  if (stat(path.c_str(), &info) != 0) return OfError();
  v1::File file = OfType(v1::FILE_TYPE_DIRECTORY);
  if (S_ISCHR(info.st_mode) && path == "/dev/null") return OfType(v1::FILE_TYPE_REGULAR);
  if (S_ISREG(info.st_mode)) {
    const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!fd.valid() || fstat(fd.get(), &info) != 0) return OfError();
    absl::StatusOr<std::string> data = ReadAll(fd.get(), "it", kLargestFile);
    if (!data.ok()) return OfType(v1::FILE_TYPE_REFUSED, data.status().message());
    file.set_type(v1::FILE_TYPE_REGULAR);
    file.set_data(*std::move(data));
  } else if (!S_ISDIR(info.st_mode)) {
    return OfType(v1::FILE_TYPE_REFUSED, "it is a pipe or a device, not a file");
  }
  file.set_device(info.st_dev);
  file.set_inode(info.st_ino);
  return file;
}

v1::FileAnswer LocalFiles::Answer(const v1::FileQuery& query) const {
  v1::FileAnswer answer;
  for (const std::string& path : query.paths())
    *answer.add_files() = Describe(working_directory_ / path);
  return answer;
}

}  // namespace cujit
