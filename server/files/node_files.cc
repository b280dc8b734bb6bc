#include "server/files/node_files.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "proto/places.h"
#include "server/formats/text.h"

namespace cujit::files {
namespace {

bool StaysInside(std::string_view path) {
  int depth = 0;
  for (const std::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (name != ".") depth += name == ".." ? -1 : 1;
    if (depth < 0) return false;
  }
  return true;
}

// Whether the error will stay for as long as the path stays as it is.
bool IsAboutThePath(int error) {
  constexpr int kLasting[] = {ENOENT, ENOTDIR, EACCES, EPERM, ELOOP, ENAMETOOLONG, ENXIO};
  return std::ranges::count(kLasting, error) > 0;
}

absl::Status CannotRead(const absl::Status& cause) {
  return absl::UnavailableError(absl::StrCat("the daemon cannot read a header: ", cause.message()));
}

}  // namespace

std::optional<DigestMemo::Known> DigestMemo::Recall(const std::string& real_path,
                                                    const FileStamp& stamp) {
  const ReaderLock lock(mutex_);
  const auto found = known_.find(real_path);
  if (found == known_.end() || found->second.stamp != stamp) return std::nullopt;
  return found->second;
}

absl::StatusOr<engine::File> DigestMemo::Look(const std::string& real_path, bool want_text) {
  // NFS answers a plain stat from its cache, for up to a minute. Opening a file asks the server.
  const UniqueFd fd(open(real_path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!fd.valid() && !IsAboutThePath(errno)) return CannotRead(ErrnoError(real_path));
  struct stat info;
  if (fd.valid() ? fstat(fd.get(), &info) != 0 : stat(real_path.c_str(), &info) != 0) {
    if (!IsAboutThePath(errno)) return CannotRead(ErrnoError(real_path));
    const bool absent = errno == ENOENT || errno == ENOTDIR;
    return engine::File{{.type = absent ? cache::PATH_TYPE_ABSENT : cache::PATH_TYPE_UNREADABLE}};
  }
  const FileStamp stamp = FileStamp::Of(info);
  engine::File file = {
      {.type = S_ISDIR(info.st_mode) ? cache::PATH_TYPE_DIRECTORY : cache::PATH_TYPE_UNREADABLE,
       .device = stamp.device,
       .inode = stamp.inode}};
  if (!S_ISREG(info.st_mode) || !fd.valid()) return file;

  std::optional<Known> known = Recall(real_path, stamp);
  if (want_text || !known) {
    absl::StatusOr<std::string> data = ReadAll(fd.get(), real_path);
    if (!data.ok()) return CannotRead(data.status());
    const bool settled =
        fstat(fd.get(), &info) == 0 && FileStamp::Of(info) == stamp && stamp.Settled();
    if (!known || !settled) {
      known = {stamp, cache::Digest::Of(*data), formats::MentionsTime({*data})};
      const WriterLock lock(mutex_);
      if (settled) known_[real_path] = *known;
    }
    file.text = std::make_shared<const engine::FileText>(*std::move(data), known->digest,
                                                         known->mentions_time);
  }
  file.state.type = cache::PATH_TYPE_REGULAR;
  file.state.digest = known->digest;
  return file;
}

std::string NodeFiles::RealPath(std::string_view path) const {
  for (const toolkit::Mount& mount : mounts_) {
    if (!IsUnder(path, mount.virtual_path)) continue;
    const std::string_view rest = path.substr(mount.virtual_path.size());
    if (StaysInside(rest)) return absl::StrCat(mount.real_path, rest);
  }
  return "";
}

bool NodeFiles::Covers(std::string_view path) const {
  return std::ranges::any_of(
      mounts_, [&](const toolkit::Mount& mount) { return IsUnder(path, mount.virtual_path); });
}

absl::StatusOr<std::shared_ptr<const engine::File>> NodeFiles::Read(const std::string& path) {
  CUJIT_ASSIGN_OR_RETURN(engine::File file, memo_.Look(RealPath(path), /*want_text=*/true));
  return std::make_shared<const engine::File>(std::move(file));
}

absl::StatusOr<std::vector<cache::PathState>> NodeFiles::StatesOf(const cache::PathRecords& rows) {
  std::vector<cache::PathState> states;
  states.reserve(rows.size());
  for (const cache::PathRecord& row : rows) {
    CUJIT_ASSIGN_OR_RETURN(const engine::File file,
                           memo_.Look(RealPath(row.path()), /*want_text=*/false));
    states.push_back(file.state);
  }
  return states;
}

uint64_t NodeFiles::Mark() const {
  uint64_t mark = watch_.Epoch();
  for (const toolkit::Mount& mount : mounts_)
    mark = absl::HashOf(mark, mount.virtual_path, mount.real_path) | 1;
  return mark;
}

bool NodeFiles::IsKnownToHold(const cache::Manifest& manifest) {
  return manifest.node_mark() == Mark();
}

absl::StatusOr<bool> NodeFiles::Holds(const cache::Manifest& manifest) {
  const uint64_t mark = Mark();
  if (manifest.node_mark() == mark) return true;
  const bool watched = std::ranges::all_of(manifest.node_rows(), [&](const cache::PathRecord& row) {
    const std::string real_path = RealPath(row.path());
    return real_path.empty() || watch_.Add(real_path);
  });
  CUJIT_ASSIGN_OR_RETURN(const std::optional<int> difference,
                         FirstDifference(manifest.node_rows(), *this));
  if (watched && !difference) manifest.node_mark() = mark;
  return !difference;
}

}  // namespace cujit::files
