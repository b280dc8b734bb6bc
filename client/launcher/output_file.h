#ifndef CUJIT_CLIENT_LAUNCHER_OUTPUT_FILE_H_
#define CUJIT_CLIENT_LAUNCHER_OUTPUT_FILE_H_
#include <sys/types.h>

#include <string>

#include "base/unique_fd.h"

namespace cujit::launcher {

// Whether to put a new file at the path does what a compiler's writing to it would. It does not for
// a device, a pipe, a link, or a file that is protected or has a second name.
bool IsReplaceable(const std::string& path);

// A file that appears at its path whole, or not at all.
class NewFile {
 public:
  NewFile(std::string path, mode_t mode);
  ~NewFile();
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;

  int fd() const { return fd_.get(); }
  // Each is false on an error.
  bool Close();
  bool PutInPlace();

 private:
  const std::string path_;
  std::string temporary_;
  UniqueFd fd_;
};

// A launcher's notice to the others that it is writing a file. Two different compiles to one path
// at once spoil that build, which is its own fault, but must not leave one's output in the cache as
// the other's. Nobody waits for it.
class OutputClaim {
 public:
  explicit OutputClaim(const std::string& path);

  // Whether another launcher has wanted the same file since.
  bool IsContested() const;

 private:
  UniqueFd socket_;
};

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_OUTPUT_FILE_H_
