#include "client/launcher/console.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <cerrno>
#include <cstdlib>

namespace cujit::launcher {
namespace {

constexpr size_t kLongestText = 4 << 20;

bool AreOneStream() {
  struct stat output;
  struct stat error;
  return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
         output.st_dev == error.st_dev && output.st_ino == error.st_ino;
}

winsize SizeOf(int terminal) {
  winsize size{};
  ioctl(terminal, TIOCGWINSZ, &size);
  return size;
}

// A pipe, or a terminal that is like the one at `fd` and changes no byte.
Console::Stream StreamFor(int fd) {
  Console::Stream stream;
  if (isatty(fd) == 0) {
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) == 0) stream = {UniqueFd(ends[0]), UniqueFd(ends[1])};
  } else {
    stream.ours.Reset(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (unlockpt(stream.ours.get()) != 0) return {};
    stream.compilers.Reset(open(ptsname(stream.ours.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
    termios modes{};
    if (tcgetattr(stream.compilers.get(), &modes) != 0) return {};
    cfmakeraw(&modes);
    tcsetattr(stream.compilers.get(), TCSANOW, &modes);
    const winsize size = SizeOf(fd);
    ioctl(stream.compilers.get(), TIOCSWINSZ, &size);
  }
  fcntl(stream.ours.get(), F_SETFL, O_NONBLOCK);
  return stream;
}

}  // namespace

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (pollfd ready{fd, POLLOUT}; written < 0) poll(&ready, 1, -1);
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

std::string Console::Describe() {
  std::string text = AreOneStream() ? "one" : "two";
  // gcc takes the width from standard input.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && HasTerminal(); ++fd)
    text += isatty(fd) == 0 ? " none" : " " + std::to_string(SizeOf(fd).ws_col);
  return text;
}

bool Console::HasTerminal() { return isatty(STDOUT_FILENO) != 0 || isatty(STDERR_FILENO) != 0; }

void Console::Replay(std::string_view output, std::string_view error) {
  WriteAll(STDOUT_FILENO, output);
  WriteAll(STDERR_FILENO, error);
}

Console::Console() {
  if (!AreOneStream()) {
    streams_[kOutput] = StreamFor(STDOUT_FILENO);
    if (!streams_[kOutput].ours.valid()) return;
  }
  streams_[kError] = StreamFor(STDERR_FILENO);
}

void Console::BecomeCompilers() const {
  dup2((output().compilers.valid() ? output() : error()).compilers.get(), STDOUT_FILENO);
  dup2(error().compilers.get(), STDERR_FILENO);
}

void Console::CloseCompilers() {
  for (Stream& stream : streams_) stream.compilers.Reset();
}

void Console::Pump() {
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    Stream& stream = streams_[fd == STDOUT_FILENO ? kOutput : kError];
    for (char bytes[1 << 14]; stream.ours.valid();) {
      const ssize_t size = read(stream.ours.get(), bytes, sizeof bytes);
      if (size < 0 && errno == EAGAIN) break;
      // If nobody reads any more, the compiler is to find that out too.
      const bool broken =
          size > 0 && !WriteAll(fd, std::string_view(bytes, size)) && errno == EPIPE;
      is_whole_ &= !broken && stream.text.size() < kLongestText;
      if (size <= 0 || broken) stream.ours.Reset();
      if (size > 0 && is_whole_) stream.text.append(bytes, size);
    }
  }
}

}  // namespace cujit::launcher
