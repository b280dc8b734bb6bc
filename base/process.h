#ifndef CUJIT_BASE_PROCESS_H_
#define CUJIT_BASE_PROCESS_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/status.h"

namespace cujit {

struct ProcessSpec {
  // A first argument without a slash is looked up on PATH.
  std::vector<std::string> arguments;
  // NAME=VALUE rows; unset means this process's environment.
  std::optional<std::vector<std::string>> environment;
  // descriptors[i] becomes the child's descriptor i; -1 stands for /dev/null. No other is passed.
  std::vector<int> descriptors;
  // Empty means this process's.
  std::string working_directory;
  // Keeps the terminal's signals from the child.
  bool new_session = false;
};

// Starts a process with default signal handling. Safe while other threads run.
absl::StatusOr<pid_t> Spawn(const ProcessSpec& spec);

// Waits for a child to end and returns its wait status.
int Reap(pid_t pid);

// Whether a path means the same to that process as to this one. False if we cannot tell.
bool SharesOurMounts(pid_t pid);

// "exit status 4" or "signal 11 (Segmentation fault)".
std::string DescribeExit(int wait_status);

// The program that a shell would run for that name, were `folders` its PATH. Empty if there is
// none.
std::string FindProgram(std::string_view name, const std::string& folders = GetEnv("PATH"));

}  // namespace cujit

#endif  // CUJIT_BASE_PROCESS_H_
