#ifndef CUJIT_SERVER_API_ENTRY_FILTER_H_
#define CUJIT_SERVER_API_ENTRY_FILTER_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "cache/disk_tier.h"
#include "cujit/v1/entries.pb.h"
#include "server/api/call.h"

namespace cujit::api {

// A cujit.v1.EntryFilter, together with what its sender may see. For one survey, on one thread.
class EntryFilter {
 public:
  static absl::StatusOr<EntryFilter> Of(const v1::EntryFilter& filter, const Peer& peer);

  bool Takes(const cache::DiskTier::Listed& entry);
  // After the survey: whether each of the filter's ids has meant just one thing.
  absl::Status CheckIds(cache::Store& store) const;

  // Takes goes by a hash of the user. This is the last word.
  bool MaySee(const cache::CandidateList& list, const cache::Candidate& candidate) const;

 private:
  // One of the filter's ids, and the ids and digests that it has fitted.
  struct Prefix {
    std::string text;
    std::set<uint64_t> fits;
  };

  EntryFilter(const v1::EntryFilter& filter, const Peer& peer);
  bool Fits(uint64_t number);

  const v1::EntryFilter& filter_;
  const Peer& peer_;
  const uint64_t peers_user_;
  const uint64_t tool_;
  const uint64_t user_;
  const double now_;
  // By how many bits of a number they leave open, and then by the others.
  std::map<size_t, std::map<uint64_t, Prefix>> prefixes_;
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_ENTRY_FILTER_H_
