#ifndef CUJIT_SERVER_FLAGS_H_
#define CUJIT_SERVER_FLAGS_H_

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "proto/folder.h"

namespace cujit {

// cujitd's command line, with the defaults.
struct DaemonFlags {
  std::string dir;
  std::vector<std::string> toolkits;
  std::vector<std::string> fallback_toolkits;
  bool no_search = false;
  std::string driver;
  uint64_t max_size = uint64_t{10} << 30;
  uint64_t memory_cache = 16 << 20;
  uint64_t max_message_size = kDefaultMaxMessageBytes;
  uint32_t max_requests = 4096;
  uint32_t workers = 0;
  uint64_t worker_memory = uint64_t{16} << 30;
  absl::Duration compile_timeout = absl::Minutes(10);
  absl::Duration worker_idle_timeout = absl::Minutes(1);
  absl::Duration drain_timeout = absl::Minutes(1);
  absl::Duration idle_timeout = absl::InfiniteDuration();
  int ready_fd = -1;
  bool detach = false;
};

// Reads the arguments and the environment. Gives an exit status instead after --help, --version or
// a mistake, which it has printed.
std::variant<DaemonFlags, int> ParseDaemonFlags(int argc, char** argv);

}  // namespace cujit

#endif  // CUJIT_SERVER_FLAGS_H_
