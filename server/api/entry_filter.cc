#include "server/api/entry_filter.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "server/api/request_reader.h"

namespace cujit::api {
namespace {

constexpr size_t kFewestDigits = 4;
constexpr size_t kDigitsOfAnId = 16;
constexpr size_t kDigitsOfADigest = 64;

// Whether the store has an output whose digest starts with these hex digits.
absl::StatusOr<bool> HasOutput(cache::Store& store, std::string_view digits) {
  const std::string start = absl::AsciiStrToLower(digits);
  std::string first = start;
  first.resize(kDigitsOfADigest, '0');
  CUJIT_ASSIGN_OR_RETURN(const cache::Digest digest, cache::Digest::FromHex(first));
  CUJIT_ASSIGN_OR_RETURN(const std::vector<std::string> keys,
                         store.Keys(cache::RecordKey(cache::kArtifactTag, digest.bytes()), 1));
  return !keys.empty() && absl::BytesToHexString(keys.front().substr(1)).starts_with(start);
}

}  // namespace

EntryFilter::EntryFilter(const v1::EntryFilter& filter, const Peer& peer)
    : filter_(filter),
      peer_(peer),
      peers_user_(cache::NumberOf(peer.user)),
      tool_(cache::NumberOf(filter.tool())),
      user_(cache::NumberOf(filter.user())),
      now_(static_cast<double>(absl::ToUnixMillis(absl::Now()))) {}

absl::StatusOr<EntryFilter> EntryFilter::Of(const v1::EntryFilter& filter, const Peer& peer) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(filter));
  CUJIT_RETURN_IF_ERROR(Require(Peer::kUser, peer));
  if (peer.role != Peer::kOwner && peer.user.empty())
    return absl::PermissionDeniedError("a user sees its own entries, and this connection has none");
  if (peer.role != Peer::kOwner && !filter.user().empty() && filter.user() != peer.user)
    return absl::PermissionDeniedError("only the user who runs the daemon sees others' entries");
  for (const double seconds :
       {filter.min_age_seconds(), filter.min_unused_seconds(), filter.min_compile_seconds()}) {
    if (!(seconds >= 0)) return absl::InvalidArgumentError("a filter's time cannot be negative");
  }
  EntryFilter made(filter, peer);
  for (const std::string& id : filter.ids()) {
    // A summary has no more of a digest. CheckIds looks at the rest.
    const std::string_view digits = std::string_view(id).substr(0, kDigitsOfAnId);
    uint64_t number = 0;
    if (id.size() < kFewestDigits || id.size() > kDigitsOfADigest ||
        !std::ranges::all_of(id, absl::ascii_isxdigit) || !absl::SimpleHexAtoi(digits, &number)) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", absl::CHexEscape(id.substr(0, kDigitsOfADigest + 1)),
                       "' is not an id or a digest: give 4 to 64 hex digits"));
    }
    made.prefixes_[4 * (kDigitsOfAnId - digits.size())][number].text = id;
  }
  return made;
}

bool EntryFilter::Fits(uint64_t number) {
  bool fits = false;
  for (auto& [open_bits, prefixes] : prefixes_) {
    const auto found = prefixes.find(number >> open_bits);
    if (found == prefixes.end()) continue;
    found->second.fits.insert(number);
    fits = true;
  }
  return fits;
}

bool EntryFilter::Takes(const cache::DiskTier::Listed& entry) {
  const cache::EntrySummary& summary = entry.summary;
  const auto is_before = [this](uint64_t time_ms, double seconds_ago) {
    // What an older format has left with no time may have been used a minute ago.
    return seconds_ago == 0 ||
           (time_ms != 0 && static_cast<double>(time_ms) <= now_ - seconds_ago * 1000);
  };
  if (summary.is_copy != 0 || (peer_.role != Peer::kOwner && summary.user != peers_user_) ||
      (!filter_.tool().empty() && summary.tool != tool_) ||
      (!filter_.user().empty() && summary.user != user_) ||
      summary.size_bytes < filter_.min_size_bytes() ||
      summary.seconds < filter_.min_compile_seconds() ||
      !is_before(summary.made_at_ms, filter_.min_age_seconds()) ||
      !is_before(entry.used_at_ms, filter_.min_unused_seconds()))
    return false;
  if (prefixes_.empty()) return true;
  bool fits = Fits(summary.id);
  for (const uint64_t output : summary.outputs()) fits |= Fits(output);
  return fits;
}

absl::Status EntryFilter::CheckIds(cache::Store& store) const {
  const auto not_found = [this](const std::string& id) {
    return absl::NotFoundError(
        absl::StrCat(peer_.role == Peer::kOwner ? "the cache has" : "you have", " no entry ", id));
  };
  for (const auto& [open_bits, prefixes] : prefixes_) {
    for (const auto& [number, prefix] : prefixes) {
      if (prefix.fits.empty()) return not_found(prefix.text);
      if (prefix.fits.size() == 1) continue;
      return absl::InvalidArgumentError(
          absl::StrFormat("%s is the start of both %016x and %016x: give more digits", prefix.text,
                          *prefix.fits.begin(), *prefix.fits.rbegin()));
    }
  }
  for (const std::string& id : filter_.ids()) {
    if (id.size() <= kDigitsOfAnId) continue;
    CUJIT_ASSIGN_OR_RETURN(const bool found, HasOutput(store, id));
    if (!found) return not_found(id);
  }
  return absl::OkStatus();
}

bool EntryFilter::MaySee(const cache::CandidateList& list,
                         const cache::Candidate& candidate) const {
  const std::string user = cache::UserOf(list.handed_in_by(), candidate);
  return (peer_.role == Peer::kOwner || user == peer_.user) &&
         (filter_.user().empty() || user == filter_.user());
}

}  // namespace cujit::api
