#include "client/common/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/un.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace cujit::common {
namespace {

std::string Adopt(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owner(text, &std::free);
  return text == nullptr ? "" : text;
}

}  // namespace

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    end = std::min(text.find(separator, at), text.size());
    if (end > at) pieces.emplace_back(text.substr(at, end - at));
  }
  return pieces;
}

std::string_view FolderOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

std::string_view LastName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool MeansAbsent(int error) { return error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG; }

std::string RealPath(const std::string& path) { return Adopt(realpath(path.c_str(), nullptr)); }

std::string BuiltinsBeside(const std::string& nvrtc, int major) {
  const std::string folder(FolderOf(nvrtc));
  const std::string start = "libnvrtc-builtins.so." + std::to_string(major) + ".";
  std::string newest;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), &closedir);
  while (const dirent* entry = listing == nullptr ? nullptr : readdir(listing.get())) {
    if (std::string_view(entry->d_name).starts_with(start) &&
        strverscmp(entry->d_name, newest.c_str()) > 0)
      newest = entry->d_name;
  }
  return newest.empty() ? "" : folder + "/" + newest;
}

std::optional<std::string> ReadToEnd(int fd, size_t limit) {
  std::string data(16 << 10, '\0');
  for (size_t size = 0; size <= limit;) {
    if (size == data.size()) data.resize(size * 2);
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, data.data() + size, data.size() - size));
    if (count < 0) return std::nullopt;
    if (count == 0) {
      data.resize(size);
      return data;
    }
    size += count;
  }
  errno = EFBIG;
  return std::nullopt;
}

std::string WorkingDirectory() {
  char path[PATH_MAX];
  // Only another spelling of the folder is worth the two calls of stat that check it.
  if (getcwd(path, sizeof path) != nullptr && (Variable("PWD").empty() || Variable("PWD") == path))
    return path;
  return Adopt(get_current_dir_name());
}

bool LimitsFileSize() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

UniqueFd AboveStandardStreams(UniqueFd fd) {
  if (!fd.valid() || fd.get() > STDERR_FILENO) return fd;
  return UniqueFd(fcntl(fd.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

UniqueFd ConnectTo(const std::string& path, ucred& listener) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string name = path;
  UniqueFd folder;
  if (name.size() >= sizeof address.sun_path) {
    folder.Reset(open(std::string(FolderOf(path)).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    name = "/proc/self/fd/" + std::to_string(folder.get()) + "/";
    name += LastName(path);
  }
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  UniqueFd connection = AboveStandardStreams(
      UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)));
  socklen_t size = sizeof listener;
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &listener, &size) != 0 ||
      fcntl(connection.get(), F_SETFL, 0) != 0) {
    return {};
  }
  return connection;
}

std::string RandomBytes(size_t size) {
  std::string bytes(size, '\0');
  return TEMP_FAILURE_RETRY(getrandom(bytes.data(), size, 0)) == static_cast<ssize_t>(size) ? bytes
                                                                                            : "";
}

}  // namespace cujit::common
