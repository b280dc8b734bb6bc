#include "client/common/disk.h"

#include <fcntl.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "base/file_system.h"
#include "client/common/system.h"

namespace cujit::common {
namespace {

constexpr size_t kLargestFile = size_t{128} << 20;
// Two writes close together can leave the same times, so they vouch only for an older file.
constexpr time_t kSecondsToSettle = 2;
constexpr uint64_t kAbsentStamp = 4;
// A network file system looks at the server again only when a file is opened.
constexpr uint64_t kOnNetworkBit = 1;
constexpr uint64_t kPresentBit = 2;

DiskFile Refused(std::string reason) {
  return {.type = DiskFile::kRefused, .reason = std::move(reason)};
}

DiskFile OfError() {
  if (MeansAbsent(errno)) return {.stamp = kAbsentStamp};
  if (errno == EACCES) return {.type = DiskFile::kUnreadable};
  return Refused(errno == EFBIG ? "it is larger than the limit of 128 MiB"
                                : std::string("it cannot be read: ") + std::strerror(errno));
}

bool IsSettled(const struct stat& info) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return std::pair(info.st_ctim.tv_sec + kSecondsToSettle, info.st_ctim.tv_nsec) <
         std::pair(now.tv_sec, now.tv_nsec);
}

}  // namespace

Disk::Disk(std::string working_directory)
    : working_directory_(std::move(working_directory)), user_(geteuid()) {}

const char* Disk::FullPath(std::string_view path) {
  full_path_.clear();
  if (!path.starts_with('/') && !working_directory_.empty())
    full_path_.append(working_directory_).append("/");
  return full_path_.append(path).c_str();
}

// One lstat for each folder, however many paths lead through it.
const Disk::Place& Disk::Resolve(std::string_view path) {
  if (const auto found = places_.find(path); found != places_.end()) return found->second;
  Place place;
  if (path.empty() || path == "/") {
    place.real = RealPath(FullPath(path.empty() ? "." : path));
  } else if (path.size() < PATH_MAX) {
    place = Resolve(FolderOf(path));
    const std::string_view name = LastName(path);
    struct stat info{};
    const bool failed = !place.absent && lstat(FullPath(path), &info) != 0;
    place.absent |= failed && MeansAbsent(errno);
    if (!place.absent && (name == ".." || S_ISLNK(info.st_mode))) {
      place.real = RealPath(FullPath(path));
    } else if (!place.real.empty() && !name.empty() && name != "." && name != "..") {
      place.real.append(place.real == "/" ? "" : "/").append(name);
    }
  }
  return places_.emplace(path, std::move(place)).first->second;
}

void Disk::Restrict(const std::vector<std::string>& roots) {
  restricted_ = true;
  for (const std::string& root : roots) {
    if (root.find('\0') != std::string::npos) continue;
    if (const std::string& real = Resolve(root).real; !real.empty()) roots_.push_back(real);
  }
}

bool Disk::IsUnderARoot(std::string_view real) const {
  return !real.empty() && std::ranges::any_of(roots_, [&](const std::string& root) {
    return real.starts_with(root) &&
           (real.size() == root.size() || real[root.size()] == '/' || root == "/");
  });
}

bool Disk::MayShow(std::string_view path) {
  return !restricted_ || IsUnderARoot(Resolve(path).real);
}

uint64_t Disk::StampOf(const struct stat& info, bool on_network) const {
  // All that matters of a folder is which one it is.
  const bool file = S_ISREG(info.st_mode);
  const int64_t facts[] = {static_cast<int64_t>(user_),       static_cast<int64_t>(info.st_dev),
                           static_cast<int64_t>(info.st_ino), info.st_mode & S_IFMT,
                           file ? info.st_size : 0,           file ? info.st_mtim.tv_sec : 0,
                           file ? info.st_mtim.tv_nsec : 0,   file ? info.st_ctim.tv_sec : 0,
                           file ? info.st_ctim.tv_nsec : 0};
  return (XXH3_64bits(facts, sizeof facts) & ~kOnNetworkBit) | kPresentBit |
         (on_network ? kOnNetworkBit : 0);
}

DiskFile Disk::OpenRegular(const char* path, bool with_data) const {
  const UniqueFd fd(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info;
  struct statfs system;
  if (!fd.valid() || fstat(fd.get(), &info) != 0 || fstatfs(fd.get(), &system) != 0)
    return OfError();
  const bool settled = IsSettled(info);
  if (!with_data) {
    // In some images every file has the same time, and another image may give another file its
    // inode.
    const bool vouches = settled && info.st_ctim.tv_nsec != 0;
    return {DiskFile::kRegular, "", info.st_dev,
            info.st_ino,        "", vouches ? StampOf(info, !IsLocal(system)) : 0};
  }
  errno = EFBIG;
  std::optional<std::string> data = static_cast<size_t>(info.st_size) > kLargestFile
                                        ? std::nullopt
                                        : ReadToEnd(fd.get(), kLargestFile);
  if (!data) return OfError();
  // The files of /proc change with no trace, and lie about their size.
  const bool vouches = settled && data->size() == static_cast<size_t>(info.st_size);
  return {DiskFile::kRegular,
          *std::move(data),
          info.st_dev,
          info.st_ino,
          "",
          vouches ? StampOf(info, !IsLocal(system)) : 0};
}

DiskFile Disk::Read(std::string_view path) { return Open(path, /*with_data=*/true); }
DiskFile Disk::Look(std::string_view path) { return Open(path, /*with_data=*/false); }

DiskFile Disk::Open(std::string_view path, bool with_data) {
  if (path.find('\0') != std::string_view::npos) return Refused("it has a NUL byte");
  if (path == "/dev/null") return {.type = DiskFile::kRegular};
  if (!MayShow(path))
    return Refused(
        "the daemon is not this user's own, and the path is outside the include folders. Add its "
        "folder with -I.");
  struct stat info;
  if (stat(FullPath(path), &info) != 0) return OfError();
  if (S_ISREG(info.st_mode)) return OpenRegular(FullPath(path), with_data);
  if (!S_ISDIR(info.st_mode)) return Refused("it is a pipe or a device, not a file");
  return {DiskFile::kDirectory, "", info.st_dev,
          info.st_ino,          "", StampOf(info, /*on_network=*/false)};
}

// Walking a long path takes most of an lstat, and the daemon lists a folder's files together.
int Disk::LinkStatus(std::string_view path, struct stat& info) {
  const std::string_view folder = FolderOf(path);
  if (folder != last_folder_) {
    last_folder_ = folder;
    last_folder_fd_.Reset();
  } else if (!last_folder_fd_.valid() && !folder.empty()) {
    last_folder_fd_.Reset(open(FullPath(folder), O_PATH | O_DIRECTORY | O_CLOEXEC));
  }
  if (!last_folder_fd_.valid() || path.ends_with('/')) return lstat(FullPath(path), &info);
  return fstatat(last_folder_fd_.get(), full_path_.assign(LastName(path)).c_str(), &info,
                 AT_SYMLINK_NOFOLLOW);
}

bool Disk::Unchanged(std::string_view path, uint64_t stamp) {
  if (path.find('\0') != std::string_view::npos) return false;
  // Most look-ups fail, and most of those in a folder that does not exist.
  if (stamp == kAbsentStamp || restricted_) {
    const Place& folder = Resolve(FolderOf(path));
    const bool shown = !restricted_ || (IsUnderARoot(folder.real) && LastName(path) != "..");
    if (folder.absent && shown) return stamp == kAbsentStamp;
    if (!shown && !MayShow(path)) return false;
  }
  struct stat info;
  int failed = LinkStatus(path, info);
  if (failed == 0 && S_ISLNK(info.st_mode)) {
    if (!MayShow(path)) return false;
    failed = stat(FullPath(path), &info);
  }
  if (failed != 0) return MeansAbsent(errno) && stamp == kAbsentStamp;
  const bool on_network = (stamp & kOnNetworkBit) != 0;
  if (on_network && S_ISREG(info.st_mode) &&
      fstat(UniqueFd(open(FullPath(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK)).get(), &info) != 0)
    return false;
  return StampOf(info, on_network) == stamp;
}

std::vector<std::string> ValuesOfFlag(const std::vector<std::string_view>& flags,
                                      std::initializer_list<std::string_view> names) {
  std::vector<std::string> values;
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    for (const std::string_view name : names) {
      if (!flag->starts_with(name)) continue;
      const std::string_view rest = flag->substr(name.size());
      if (rest.empty() && flag + 1 != flags.end()) values.emplace_back(flag[1]);
      if (!rest.empty() && (rest.front() == '=' || name.size() == 2))
        values.emplace_back(rest.substr(std::min(rest.find_first_not_of("= "), rest.size())));
    }
  }
  return values;
}

std::vector<std::string> RootsOf(std::string_view name,
                                 const std::vector<std::string_view>& flags) {
  std::vector<std::string> roots =
      ValuesOfFlag(flags, {"-I", "--include-path", "-include", "--pre-include"});
  roots.emplace_back(".");
  roots.emplace_back(FolderOf(name));
  return roots;
}

bool FolderIsAbsent(std::string_view name, const std::string& working_directory) {
  std::string folder(FolderOf(name));
  if (folder.empty()) return false;
  if (!folder.starts_with('/') && !working_directory.empty())
    folder.insert(0, working_directory + "/");
  struct stat info;
  return stat(folder.c_str(), &info) != 0 && errno == ENOENT;
}

}  // namespace cujit::common
