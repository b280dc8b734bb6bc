#ifndef CUJIT_SERVER_ENGINE_PCH_TABLE_H_
#define CUJIT_SERVER_ENGINE_PCH_TABLE_H_

#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "base/files.h"
#include "cache/manifest.h"
#include "server/worker/protocol.pb.h"

namespace cujit::engine {

// A precompiled header, in a sealed file in memory, and the files it was made from.
struct Pch {
  UniqueFd file;
  uint64_t size = 0;
  std::shared_ptr<const cache::Manifest> manifest;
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
    // The job that makes the header.
    worker::Job prefix;
    // Of the chosen prefix, and then of the shorter ones.
    std::vector<std::string> keys;
    // Null if the caller is to make it, and then to call Add.
    std::shared_ptr<const Pch> pch;
  };

  // The stem of the prefix job's name. A result that holds it has come from the wrong program.
  static constexpr std::string_view kPrefixName = "cujit_prefix";

  explicit PchTable(Options options) : options_(options) {}

  // Counts the job's prefixes as seen. Nothing if it should compile plainly.
  std::optional<Choice> Choose(const worker::Job& job);
  // Null if it could not be made.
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

  // These need `mutex_`.
  void Release(Slot& slot);
  void BackOff(const Choice& choice);

  const Options options_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Slot> slots_;
  uint64_t bytes_ = 0;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_PCH_TABLE_H_
