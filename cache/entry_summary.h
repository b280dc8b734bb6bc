// A few numbers about each entry, which the store keeps in its index. A list of a million entries
// is filtered and sorted by these alone, and only the page that is shown is read.
#ifndef CUJIT_CACHE_ENTRY_SUMMARY_H_
#define CUJIT_CACHE_ENTRY_SUMMARY_H_

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "cache/records.pb.h"

namespace cujit::cache {

// It is stored as it lies in memory, up to its last output.
struct EntrySummary {
  std::span<const uint64_t> outputs() const { return {output_prefixes.data(), output_count}; }

  uint64_t id = 0;
  // The NumberOf each.
  uint64_t tool = 0;
  uint64_t user = 0;
  uint64_t size_bytes = 0;
  uint64_t made_at_ms = 0;
  float seconds = 0;
  uint16_t is_copy = 0;
  uint16_t output_count = 0;
  // The PrefixOf each output's digest, as far as there is room.
  std::array<uint64_t, 16> output_prefixes;
};

// A hash of some text.
uint64_t NumberOf(std::string_view text);
// The first 8 bytes, so that the number has the same hex digits.
uint64_t PrefixOf(std::string_view digest);

// The id that a new entry gets. It stays with the entry, wherever that goes.
uint64_t NewEntryId(std::string_view key_hash, std::string_view manifest_digest);
uint64_t IdOf(std::string_view key_hash, const Candidate& candidate);
// Whom it was made for, as api::Peer names a user. Empty if that is not known. `handed_in_by` is
// that of its list.
std::string UserOf(const std::string& handed_in_by, const Candidate& candidate);

// The summaries of all of a key's entries. `size_of` is given the key of an output's record.
std::string Summarize(std::string_view key_hash, const CandidateList& list,
                      absl::FunctionRef<uint64_t(std::string_view)> size_of);
// Takes the first one off the front. False if there is none.
bool TakeSummary(std::string_view& summaries, EntrySummary& summary);

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_ENTRY_SUMMARY_H_
