#include "server/worker/console.h"

#include <unistd.h>

#include <cstdio>

#include "base/files.h"

namespace cujit::worker {

std::string TakeConsole() {
  std::fflush(nullptr);
  lseek(STDERR_FILENO, 0, SEEK_SET);
  std::string text = ReadAll(STDERR_FILENO, "the console").value_or("");
  if (ftruncate(STDERR_FILENO, 0) == 0) lseek(STDERR_FILENO, 0, SEEK_SET);
  return text;
}

}  // namespace cujit::worker
