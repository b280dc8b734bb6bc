#ifndef CUJIT_BASE_DAEMON_FOLDER_H_
#define CUJIT_BASE_DAEMON_FOLDER_H_

#include <cstddef>
#include <string>

#include "base/files.h"

namespace cujit {

// The limit on a message in either direction, unless the daemon is given another.
inline constexpr size_t kDefaultMaxMessageBytes = size_t{256} << 20;

// What a daemon writes to its --ready-fd: one of these, or why it could not start.
inline constexpr char kReadyReport[] = "ready";
inline constexpr char kFolderTakenReport[] = "taken";

// Set to 1 for a daemon that a client starts, as opposed to a person or a service manager.
inline constexpr char kAutomaticVariable[] = "CUJIT_AUTOMATIC";

// The one folder where a daemon keeps everything, and so where its clients find it.
class DaemonFolder {
 public:
  // `path` if not empty, else CUJIT_DIR, else cujit/HOSTNAME in the user's cache folder if files
  // can be locked there, else cujit-UID in the temporary folder. Creates it, private to the user,
  // if it is missing.
  static absl::StatusOr<DaemonFolder> Open(const std::string& path);

  const std::string& path() const { return path_; }
  std::string socket() const { return path_ + "/grpc.sock"; }
  std::string local_socket() const { return path_ + "/local.sock"; }
  std::string store() const { return path_ + "/store"; }
  std::string log() const { return path_ + "/cujitd.log"; }
  // Locked by the daemon for as long as it lives.
  std::string daemon_lock() const { return path_ + "/cujitd.lock"; }
  // Locked by a client while it starts the daemon.
  std::string start_lock() const { return path_ + "/start.lock"; }

 private:
  explicit DaemonFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

// cujit-UID and the suffix, in the temporary folder, once it is known to be the user's own.
absl::StatusOr<std::string> TemporaryFolder(std::string_view suffix = "");

// A name for a socket's path that fits a sockaddr_un and needs no escaping in a URI, however long
// or odd the folder is. The name is good while this object lives.
class SocketAlias {
 public:
  static absl::StatusOr<SocketAlias> For(const std::string& path);

  const std::string& name() const { return name_; }

 private:
  UniqueFd folder_;
  std::string name_;
};

// A listening socket at a path where nothing is.
absl::StatusOr<UniqueFd> ListenAt(const std::string& path);

}  // namespace cujit

#endif  // CUJIT_BASE_DAEMON_FOLDER_H_
