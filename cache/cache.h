#ifndef CUJIT_CACHE_CACHE_H_
#define CUJIT_CACHE_CACHE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cache/digest.h"
#include "cache/key.h"
#include "cache/manifest.h"
#include "cache/memory_tier.h"
#include "cache/store.h"

namespace cujit::cache {

struct Artifact {
  static std::shared_ptr<const Artifact> Of(std::string bytes);

  Digest digest;
  std::string bytes;
};

// What a step gave.
struct Result {
  std::shared_ptr<const Artifact> artifact;
  std::string log;
  std::vector<std::string> lowered_names;
  double compile_seconds = 0;
  // Null but for a verbatim job's cubin.
  std::shared_ptr<const Artifact> ptx;
  // Whose request it was made for.
  std::optional<uint32_t> user;
};

// How many states of its headers one step remembers.
inline constexpr int kMaxCandidates = 16;

// A result as its record has it. `manifest` is the manifest's record.
Candidate ToCandidate(const Result& result, std::string_view manifest);
// Nothing if `load`, given a digest, finds one of its artifacts missing.
std::optional<Result> FromCandidate(
    const Candidate& candidate,
    absl::FunctionRef<std::shared_ptr<const Artifact>(const std::string&)> load);

// How far a look-up may go.
enum class Reach { kMemory, kDisk };

// Results by key and state of the files, and artifacts by digest. Thread-safe.
class Cache {
 public:
  struct Options {
    std::string path;
    uint64_t max_bytes = 0;
    uint64_t memory_bytes = 0;
  };

  // Says whether the files are still as a manifest has them. Its error ends the look-up.
  using ManifestCheck = absl::FunctionRef<absl::StatusOr<bool>(const Manifest&)>;

  explicit Cache(const Options& options);

  absl::StatusOr<std::optional<Result>> Find(const Key& key, Reach reach, ManifestCheck holds);

  // Every state of the files that the key has a result for, newest first, and whose that was.
  std::vector<std::pair<std::shared_ptr<const Manifest>, std::optional<uint32_t>>> Manifests(
      const Key& key);

  // `topic` is any bytes. The caller serialises changes.
  History ReadHistory(std::string_view topic);
  void WriteHistory(std::string_view topic, const History& history);

  // Null if it is not there.
  std::shared_ptr<const Artifact> FindArtifact(const Digest& digest, Reach reach);

  // Says whether the result was kept. Equal artifacts and equal manifests are stored once.
  bool Insert(const Key& key, const std::shared_ptr<const Manifest>& manifest,
              const Result& result);

  Store& store() { return store_; }

 private:
  struct HotEntry {
    std::string material;
    Entry entry;
  };

  std::shared_ptr<const HotEntry> LoadEntry(const Key& key, Reach reach);
  std::shared_ptr<const Manifest> LoadManifest(const std::string& record_key, Reach reach);
  std::shared_ptr<const Artifact> LoadArtifact(const std::string& record_key, Reach reach);

  MemoryTier memory_;
  Store store_;
  // Makes reading, changing and writing an entry one step.
  std::mutex entry_mutex_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_CACHE_H_
