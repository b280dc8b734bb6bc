#include "client/launcher/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstdio>
#include <cstring>

#include "client/common/system.h"
#include "client/launcher/fingerprint.h"

namespace cujit::launcher {
namespace {

std::string WithoutLastName(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace

bool IsReplaceable(const std::string& path) {
  struct stat info;
  if (lstat(path.c_str(), &info) != 0) return errno == ENOENT;
  return S_ISREG(info.st_mode) && info.st_nlink == 1 && access(path.c_str(), W_OK) == 0;
}

NewFile::NewFile(std::string path, mode_t mode)
    : path_(std::move(path)),
      temporary_(WithoutLastName(path_) + ".cujit-" + FingerprintInHex(common::RandomBytes(16))),
      fd_(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) {}

NewFile::~NewFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

bool NewFile::Close() { return close(fd_.Release()) == 0; }

bool NewFile::PutInPlace() {
  if (rename(temporary_.c_str(), path_.c_str()) != 0) return false;
  temporary_.clear();
  return true;
}

// It is a socket with an abstract name, which goes with its process. A second launcher cannot take
// the name, and connects to it instead.
OutputClaim::OutputClaim(const std::string& path)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const std::string folder = WithoutLastName(path);
  struct stat info{};
  stat((folder + ".").c_str(), &info);
  const std::string name =
      "cujit-output-" + Fingerprint(std::to_string(info.st_dev) + " " +
                                    std::to_string(info.st_ino) + " " + path.substr(folder.size()));
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, name.size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (bind(socket_.get(), generic, sizeof address) == 0 && listen(socket_.get(), 1) == 0) return;
  [[maybe_unused]] const int connected = connect(socket_.get(), generic, sizeof address);
  socket_.Reset();
}

bool OutputClaim::IsContested() const {
  pollfd waiting{socket_.get(), POLLIN};
  return !socket_.valid() || poll(&waiting, 1, 0) != 0;
}

}  // namespace cujit::launcher
