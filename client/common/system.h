#ifndef CUJIT_CLIENT_COMMON_SYSTEM_H_
#define CUJIT_CLIENT_COMMON_SYSTEM_H_

#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"

namespace cujit::common {

// Empty when unset.
std::string_view Variable(const char* name);

// Without the empty pieces.
std::vector<std::string> Split(std::string_view text, char separator);

// "/a/b" gives "/a", "/a" gives "/" and "a" gives "".
std::string_view FolderOf(std::string_view path);
// What follows the last slash.
std::string_view LastName(std::string_view path);

// Whether that errno says that nothing is at a path.
bool MeansAbsent(int error);

// Empty if it leads nowhere.
std::string RealPath(const std::string& path);

// The newest libnvrtc-builtins of that major version in the folder of an NVRTC. Empty if there is
// none.
std::string BuiltinsBeside(const std::string& nvrtc, int major);

// Nothing on an error, or beyond `limit` bytes, when errno is EFBIG.
std::optional<std::string> ReadToEnd(int fd, size_t limit);

// As the shell spells it, which is what NVRTC records. Empty if the folder has been removed.
std::string WorkingDirectory();

// Under `ulimit -f`, a write that passes the limit kills the process.
bool LimitsFileSize();

// Moves a new descriptor out of the place of a standard stream that the program has closed, where
// the program would write into it.
UniqueFd AboveStandardStreams(UniqueFd fd);

// A blocking socket, whatever the length of the path, with who listens there. It never waits: if
// it is not valid errno says why, and EAGAIN means that the listener has stopped accepting.
UniqueFd ConnectTo(const std::string& path, ucred& listener);

// Bytes that nobody can guess.
std::string RandomBytes(size_t size);

}  // namespace cujit::common

#endif  // CUJIT_CLIENT_COMMON_SYSTEM_H_
