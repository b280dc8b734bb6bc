#include "cache/held_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace cujit::cache {

absl::StatusOr<HeldFolder> HeldFolder::Hold(const std::string& path) {
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return ErrnoError("cannot create " + path);
  HeldFolder held;
  held.folder_.Reset(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!held.folder_.valid()) return ErrnoError("cannot open " + path);
  // NFS cannot lock a folder, and says so with another error.
  if (flock(held.folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return absl::AbortedError("another daemon has not yet let go of " + path);
  held.path_ = path;
  held.alias_ = absl::StrCat("/proc/self/fd/", held.folder_.get());
  return held;
}

absl::Status HeldFolder::Readable(const absl::Status& status) const {
  if (status.ok() || alias_.empty()) return status;
  return {status.code(), absl::StrReplaceAll(status.message(), {{alias_, path_}})};
}

}  // namespace cujit::cache
