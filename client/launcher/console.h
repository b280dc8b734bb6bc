#ifndef CUJIT_CLIENT_LAUNCHER_CONSOLE_H_
#define CUJIT_CLIENT_LAUNCHER_CONSOLE_H_
#include <array>
#include <string>
#include <string_view>

#include "base/unique_fd.h"

namespace cujit::launcher {

// Stands between a compiler and this process's standard output and error: it passes on what the
// compiler prints, and keeps a copy. The compiler still sees a terminal where there is one, and one
// stream where both go to the same place.
class Console {
 public:
  struct Stream {
    // Closed at the end of the stream.
    UniqueFd ours;
    UniqueFd compilers;
    std::string text;
  };

  // All about where messages go that can change them.
  static std::string Describe();
  static bool HasTerminal();
  // Prints what a compiler has printed before.
  static void Replay(std::string_view output, std::string_view error);

  Console();

  bool valid() const { return streams_[kError].ours.valid(); }
  // False if the copy is not all that was printed.
  bool is_whole() const { return is_whole_; }
  const Stream& output() const { return streams_[kOutput]; }
  const Stream& error() const { return streams_[kError]; }

  // After the fork: in the child, and in the parent.
  void BecomeCompilers() const;
  void CloseCompilers();
  // Passes on what has come. It does not wait for more.
  void Pump();

 private:
  enum { kOutput, kError };

  std::array<Stream, 2> streams_;
  bool is_whole_ = true;
};

// False on an error.
bool WriteAll(int fd, std::string_view bytes);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_CONSOLE_H_
