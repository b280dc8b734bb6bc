#include "cache/entry_summary.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "cache/entry.h"
#include "cache/record.h"

namespace cujit::cache {
namespace {

constexpr size_t kHeadSize = offsetof(EntrySummary, output_prefixes);
static_assert(kHeadSize == 48, "docs/cache.md gives the layout");

}  // namespace

uint64_t NumberOf(std::string_view text) { return PrefixOf(FastHash(text)); }

uint64_t PrefixOf(std::string_view digest) {
  uint64_t number = 0;
  digest.copy(reinterpret_cast<char*>(&number), sizeof number);
  return be64toh(number);
}

uint64_t NewEntryId(std::string_view key_hash, std::string_view manifest_digest) {
  return NumberOf(absl::StrCat(key_hash, manifest_digest));
}

uint64_t IdOf(std::string_view key_hash, const Candidate& candidate) {
  const uint64_t given = candidate.label().id();
  return given != 0 ? given : NewEntryId(key_hash, candidate.manifest());
}

std::string UserOf(const std::string& handed_in_by, const Candidate& candidate) {
  if (!handed_in_by.empty()) return handed_in_by;
  return candidate.has_user() ? absl::StrCat("uid:", candidate.user()) : candidate.label().user();
}

std::string Summarize(std::string_view key_hash, const CandidateList& list,
                      absl::FunctionRef<uint64_t(std::string_view)> size_of) {
  std::string summaries;
  for (const Candidate& candidate : list.candidates()) {
    const Label& label = candidate.label();
    EntrySummary summary{.id = IdOf(key_hash, candidate),
                         .tool = NumberOf(label.tool()),
                         .user = NumberOf(UserOf(list.handed_in_by(), candidate)),
                         .made_at_ms = label.made_at_ms(),
                         .seconds = static_cast<float>(CompileSecondsOf(candidate)),
                         .is_copy = label.is_copy()};
    for (const std::string& digest : SeparateOutputs(candidate)) {
      summary.size_bytes += size_of(RecordKey(kArtifactTag, digest));
      if (summary.output_count < summary.output_prefixes.size())
        summary.output_prefixes[summary.output_count++] = PrefixOf(digest);
    }
    summaries.append(reinterpret_cast<const char*>(&summary),
                     kHeadSize + summary.outputs().size_bytes());
  }
  return summaries;
}

bool TakeSummary(std::string_view& summaries, EntrySummary& summary) {
  if (summaries.size() < kHeadSize) return false;
  std::memcpy(static_cast<void*>(&summary), summaries.data(), kHeadSize);
  const size_t tail = summary.output_count * sizeof(uint64_t);
  if (tail > std::min(sizeof summary.output_prefixes, summaries.size() - kHeadSize)) return false;
  std::memcpy(summary.output_prefixes.data(), summaries.data() + kHeadSize, tail);
  summaries.remove_prefix(kHeadSize + tail);
  return true;
}

}  // namespace cujit::cache
