#include "server/toolkit/node_headers.h"

#include <cerrno>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "server/formats/text.h"

namespace cujit::toolkit {
namespace {

bool StaysInside(std::string_view path) {
  int depth = 0;
  for (const std::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (name != ".") depth += name == ".." ? -1 : 1;
    if (depth < 0) return false;
  }
  return true;
}

// Empty if it is under no mount.
std::string RealPath(std::span<const Mount> mounts, std::string_view path) {
  for (const Mount& mount : mounts) {
    std::string_view rest = path;
    if (absl::ConsumePrefix(&rest, mount.virtual_path) && (rest.empty() || rest.starts_with('/')) &&
        StaysInside(rest)) {
      return absl::StrCat(mount.real_path, rest);
    }
  }
  return "";
}

}  // namespace

std::optional<NodeHeaders::Memo> NodeHeaders::Recall(const std::string& real_path,
                                                     const FileStamp& stamp) {
  const std::lock_guard lock(mutex_);
  const auto found = memos_.find(real_path);
  if (found == memos_.end() || found->second.stamp != stamp) return std::nullopt;
  return found->second;
}

HeaderFile NodeHeaders::Look(const std::string& real_path, bool want_data) {
  HeaderFile file;
  struct stat info;
  if (stat(real_path.c_str(), &info) != 0) {
    if (errno != ENOENT && errno != ENOTDIR) file.state.type = cache::PATH_TYPE_UNREADABLE;
    return file;
  }
  const FileStamp stamp = FileStamp::Of(info);
  file.state = {
      .type = S_ISDIR(info.st_mode) ? cache::PATH_TYPE_DIRECTORY : cache::PATH_TYPE_UNREADABLE,
      .device = stamp.device,
      .inode = stamp.inode};
  if (!S_ISREG(info.st_mode)) return file;

  std::optional<Memo> memo = Recall(real_path, stamp);
  if (want_data || !memo) {
    absl::StatusOr<std::string> data = ReadFile(real_path);
    if (!data.ok()) return file;
    file.data = *std::move(data);
    const bool settled = FileStamp::Of(real_path) == stamp && stamp.Settled();
    if (!memo || !settled) {
      memo = {stamp, cache::Digest::Of(file.data), formats::MentionsTime(file.data)};
      const std::lock_guard lock(mutex_);
      if (settled) memos_[real_path] = *memo;
    }
  }
  file.state.type = cache::PATH_TYPE_REGULAR;
  file.state.digest = memo->digest;
  file.mentions_time = memo->mentions_time;
  return file;
}

HeaderFile NodeHeaders::Read(std::span<const Mount> mounts, const std::string& path,
                             bool want_data) {
  return Look(RealPath(mounts, path), want_data);
}

absl::StatusOr<bool> NodeHeaders::Hold(std::span<const Mount> mounts,
                                       const cache::Manifest& manifest, bool may_wait) {
  if (manifest.record.toolkit().empty()) return true;
  uint64_t mark = watch_.Epoch();
  for (const Mount& mount : mounts)
    mark = absl::HashOf(mark, mount.virtual_path, mount.real_path) | 1;
  if (manifest.toolkit_mark == mark) return true;
  if (!may_wait) return WouldBlock();

  bool watched = true;
  cache::PathListing listing;
  for (const cache::PathRecord& row : manifest.record.toolkit()) {
    const std::string real_path = RealPath(mounts, row.path());
    watched = watched && (real_path.empty() || watch_.Add(real_path));
    if (!listing.Matches(row, Look(real_path, /*want_data=*/false).state)) return false;
  }
  if (watched) manifest.toolkit_mark = mark;
  return true;
}

}  // namespace cujit::toolkit
