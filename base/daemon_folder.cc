#include "base/daemon_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <cerrno>
#include <climits>
#include <filesystem>

#include "absl/strings/str_cat.h"

namespace cujit {
namespace {

namespace fs = std::filesystem;

absl::Status MakeWritableFolder(const fs::path& path) {
  if (mkdir(path.c_str(), 0700) != 0 && errno == ENOENT) {
    std::error_code ignored;  // The next mkdir reports it.
    fs::create_directories(path.parent_path(), ignored);
    if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
      return ErrnoError("cannot create the folder " + path.string());
    }
  }
  if (access((path / ".").c_str(), W_OK | X_OK) != 0) {
    return ErrnoError("cannot use the folder " + path.string());
  }
  return absl::OkStatus();
}

// False on NFS without its lock service, and on Lustre unless it is mounted with `flock`.
bool HasLocks(const DaemonFolder& folder) {
  const UniqueFd probe(open(folder.start_lock().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  return flock(probe.get(), LOCK_SH | LOCK_NB) == 0 ||
         (errno != ENOLCK && errno != ENOSYS && errno != EOPNOTSUPP);
}

// Named after the host, since a home folder is often shared by the nodes of a cluster. The socket
// is here too, not in XDG_RUNTIME_DIR: a login shell and a batch job must find the same daemon.
fs::path CacheFolder() {
  fs::path base = GetEnv("XDG_CACHE_HOME");
  if (!base.is_absolute()) base = fs::path(GetEnv("HOME")) / ".cache";
  if (!base.is_absolute()) return {};
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, HOST_NAME_MAX);
  return base / "cujit" / host;
}

}  // namespace

absl::StatusOr<std::string> TemporaryFolder(std::string_view suffix) {
  fs::path base = GetEnv("TMPDIR");
  if (!base.is_absolute()) base = "/tmp";
  fs::path path = base / absl::StrCat("cujit-", geteuid(), suffix);
  CUJIT_RETURN_IF_ERROR(MakeWritableFolder(path));
  // Anyone can create this name first.
  struct stat info;
  if (lstat(path.c_str(), &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid() ||
      (info.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(path.string(), " is not a private folder of this user. Set CUJIT_DIR."));
  }
  return path.native();
}

absl::StatusOr<DaemonFolder> DaemonFolder::Open(const std::string& path) {
  if (const std::string named = path.empty() ? GetEnv("CUJIT_DIR") : path; !named.empty()) {
    std::error_code error;
    fs::path folder = fs::absolute(named, error);
    if (error) return absl::ErrnoToStatus(error.value(), "cannot use the folder " + named);
    if (!folder.has_filename()) folder = folder.parent_path();
    CUJIT_RETURN_IF_ERROR(MakeWritableFolder(folder));
    return DaemonFolder(folder);
  }
  if (const fs::path cache = CacheFolder();
      !cache.empty() && MakeWritableFolder(cache).ok() && HasLocks(DaemonFolder(cache))) {
    return DaemonFolder(cache);
  }
  CUJIT_ASSIGN_OR_RETURN(const std::string temporary, TemporaryFolder());
  return DaemonFolder(temporary);
}

absl::StatusOr<UniqueFd> ListenAt(const std::string& path) {
  constexpr int kBacklog = 4096;
  CUJIT_ASSIGN_OR_RETURN(const SocketAlias alias, SocketAlias::For(path));
  sockaddr_un address{.sun_family = AF_UNIX};
  alias.name().copy(address.sun_path, sizeof address.sun_path - 1);
  UniqueFd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), kBacklog) != 0)
    return ErrnoError("cannot listen on " + path);
  return listener;
}

absl::StatusOr<SocketAlias> SocketAlias::For(const std::string& path) {
  const fs::path full(path);
  const fs::path folder = full.has_parent_path() ? full.parent_path() : ".";
  SocketAlias alias;
  alias.folder_.Reset(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!alias.folder_.valid()) return ErrnoError("cannot open " + folder.string());
  alias.name_ = absl::StrCat("/proc/self/fd/", alias.folder_.get(), "/", full.filename().string());
  return alias;
}

}  // namespace cujit
