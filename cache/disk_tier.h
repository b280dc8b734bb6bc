#ifndef CUJIT_CACHE_DISK_TIER_H_
#define CUJIT_CACHE_DISK_TIER_H_

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "cache/entry_summary.h"
#include "cache/record_tier.h"
#include "cache/store.h"

namespace cujit::cache {

// Entries as records in the Store. Equal outputs and equal manifests are stored once.
class DiskTier : public RecordTier {
 public:
  struct Options {
    std::string path;
    uint64_t max_bytes = 0;
    // Told the hash of each key that is evicted or loses an entry.
    std::function<void(std::string_view hash)> on_evict = [](std::string_view) {};
    // Told when all have gone.
    std::function<void()> on_reset = [] {};
  };

  // What an entry was made from, and for whom.
  struct Origin {
    std::shared_ptr<const Manifest> manifest;
    // As UserOf gives it.
    std::string user;
  };

  // An entry, as the store's index has it. The entries of a key share their last use.
  struct Listed {
    std::string_view hash;
    // Higher for a later use.
    uint64_t stamp;
    uint64_t used_at_ms;
    EntrySummary summary;
  };

  enum class Added { kYes, kAlreadyThere, kRefused };

  explicit DiskTier(Options options);

  bool Insert(const Key& key, const EntryPtr& entry) override;
  void NoteUse(const Key& key, const Entry& entry) override;
  std::optional<std::string> FindOutput(const Digest& digest) override;
  std::vector<Candidate> Candidates(const Key& key) override;
  std::optional<std::string> ReadRecord(char tag, std::string_view digest) override;

  // For an entry whose manifest and outputs are in the store already. It replaces none.
  Added AddCandidate(const Key& key, Candidate candidate);

  // Of each entry that the key has, newest first.
  std::vector<Origin> Origins(const Key& key);

  // The hashes of up to `most` keys, in order, from `first` on.
  absl::StatusOr<std::vector<std::string>> Hashes(std::string_view first, size_t most);
  // What the key with that hash has. Its KeyOfList is set, also for format 1.
  std::optional<CandidateList> ReadList(std::string_view hash);

  // Visits every entry, as Store::Survey does.
  absl::Status Survey(absl::FunctionRef<void(const Listed&)> visit);
  // Removes those of a key's entries that `goes` chooses, and gives them. Their outputs stay.
  absl::StatusOr<std::vector<Candidate>> Remove(
      std::string_view hash, absl::FunctionRef<bool(const CandidateList&, const Candidate&)> goes);

  Store& store() { return store_; }

 private:
  // Stores the key's list with `fresh` at its head, together with `records`.
  Added Put(const Key& key, Candidate fresh, bool replace, std::vector<Record> records);
  Mutex& MutexOf(std::string_view hash);

  const std::function<void(std::string_view hash)> on_evict_;
  Store store_;
  // Makes reading, changing and writing a key's list one step. A key's hash chooses the mutex.
  std::array<Mutex, 64> list_mutexes_;
};

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_DISK_TIER_H_
