#include "server/cpus.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace cujit {
namespace {

// Infinite if that cgroup has none.
double Quota(const std::string& folder) {
  const auto read = [&](std::string_view name) {
    return ReadFile(absl::StrCat(folder, "/", name)).value_or("");
  };
  const std::string text =
      absl::StrCat(read("cpu.max"), read("cpu.cfs_quota_us"), " ", read("cpu.cfs_period_us"));
  const std::vector<std::string_view> words =
      absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
  double quota = 0;
  double period = 0;
  const bool limited = words.size() == 2 && absl::SimpleAtod(words[0], &quota) &&
                       absl::SimpleAtod(words[1], &period);
  return limited && quota > 0 && period > 0 ? quota / period : INFINITY;
}

}  // namespace

uint32_t UsableCpus(const std::string& root) {
  cpu_set_t affinity[8] = {};  // Room for 8192 CPUs.
  sched_getaffinity(0, sizeof affinity, affinity);
  double cpus = std::max(1, CPU_COUNT_S(sizeof affinity, affinity));

  const std::string cgroups = ReadFile(root + "/proc/self/cgroup").value_or("");
  for (const std::string_view line : absl::StrSplit(cgroups, '\n')) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 ||
        (!fields[1].empty() && fields[1].find("cpu") == std::string_view::npos))
      continue;
    // Up to the root, which in a container is all that is mounted.
    for (std::string_view path = fields[2];; path = path.substr(0, path.rfind('/'))) {
      cpus = std::min(cpus, Quota(absl::StrCat(root, "/sys/fs/cgroup/", fields[1], path)));
      if (!path.starts_with('/')) break;
    }
  }
  return static_cast<uint32_t>(std::ceil(cpus));
}

}  // namespace cujit
