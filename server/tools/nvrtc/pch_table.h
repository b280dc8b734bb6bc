#ifndef CUJIT_SERVER_TOOLS_NVRTC_PCH_TABLE_H_
#define CUJIT_SERVER_TOOLS_NVRTC_PCH_TABLE_H_

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/time/time.h"
#include "base/files.h"
#include "base/mutex.h"
#include "cache/manifest.h"
#include "cujit/v1/action.pb.h"

namespace cujit::tools::nvrtc {

// A precompiled header, in a sealed file in memory, and the files it was made from.
struct Pch {
  UniqueFd file;
  uint64_t size = 0;
  std::shared_ptr<const cache::Manifest> manifest;
  // The last name in each path that was looked at.
  absl::flat_hash_set<std::string> names_sought;
};

// Notices which include prefixes repeat, and keeps their precompiled headers within a budget.
// A header that goes stale or is distrusted must repeat four times as often to be made again, so
// the time lost on one that never pays stays small. Thread-safe.
class PchTable {
 public:
  struct Options {
    // 0 switches precompiled headers off.
    uint64_t max_bytes = 0;
    // For tests: make one at first sight, every time.
    bool eager = false;
  };

  struct Choice {
    // The action that makes the header.
    v1::Action prefix;
    // Of the chosen prefix, and then of the shorter ones.
    std::vector<std::string> keys;
    // Null if the caller is to make it, and then to call Add.
    std::shared_ptr<const Pch> pch;
  };

  // The stem of the prefix action's name. A result that holds it has come from the wrong program.
  static constexpr std::string_view kPrefixName = "cujit_prefix";

  explicit PchTable(Options options) : options_(options) {}

  const Options& options() const { return options_; }

  // Counts as seen the source's prefixes, whose sizes formats::IncludePrefixes gives. Nothing if it
  // should compile plainly.
  std::optional<Choice> Choose(const v1::Action& action, std::vector<size_t> sizes);
  // Null if it could not be made, or would not fit.
  void Add(const Choice& choice, std::shared_ptr<const Pch> pch);
  void Drop(const Choice& choice);

  // Forgets the headers that have idled, or all of them.
  void Trim();
  void Clear();
  uint64_t bytes();

 private:
  struct Slot {
    uint32_t sightings = 0;
    uint32_t needed = 2;
    bool building = false;
    std::shared_ptr<const Pch> pch;
    absl::Time used;
  };

  void Release(Slot& slot) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void BackOff(const Choice& choice) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  Mutex mutex_;
  absl::flat_hash_map<std::string, Slot> slots_ ABSL_GUARDED_BY(mutex_);
  uint64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cujit::tools::nvrtc

#endif  // CUJIT_SERVER_TOOLS_NVRTC_PCH_TABLE_H_
