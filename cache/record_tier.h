#ifndef CUJIT_CACHE_RECORD_TIER_H_
#define CUJIT_CACHE_RECORD_TIER_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/record.h"
#include "cache/tier.h"

namespace cujit::cache {

// A tier that holds each entry, manifest and output as a record of its own: the disk, or a seed.
class RecordTier : public Tier {
 public:
  absl::StatusOr<EntryPtr> Find(const Key& key, ManifestCheck holds) override;
  std::optional<std::string> FindOutput(const Digest& digest) override;

  // Neither of these counts as a use. The first gives the newest first.
  virtual std::vector<Candidate> Candidates(const Key& key) = 0;
  // A manifest or an output.
  virtual std::optional<std::string> ReadRecord(char tag, std::string_view digest) = 0;
  // Null if it is lost.
  std::shared_ptr<const Manifest> ReadManifest(const std::string& digest);
};

// The keys of the records that a candidate is of no use without.
std::vector<std::string> RecordsNeededBy(const Candidate& candidate);

// An empty list for the key's candidates.
CandidateList ListFor(const Key& key);
// The reverse. Nothing for a list that does not say, as in format 1.
std::optional<Key> KeyOfList(const CandidateList& list);

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_RECORD_TIER_H_
