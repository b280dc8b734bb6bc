#ifndef CUJIT_CACHE_ENTRY_H_
#define CUJIT_CACHE_ENTRY_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cache/manifest.h"
#include "cujit/v1/action.pb.h"

namespace cujit::cache {

// How many states of its files one key remembers.
inline constexpr int kMaxEntriesOfAKey = 16;

// An action's outcome, for one state of the files that it read. Thread-safe.
struct Entry {
  // Works out the digests of the outputs.
  static std::shared_ptr<const Entry> Of(std::shared_ptr<const Manifest> manifest,
                                         v1::Outcome outcome, std::optional<uint32_t> uid = {},
                                         Label label = {});

  // Null if there is none of that name.
  const v1::Output* FindOutput(std::string_view name) const;

  const std::shared_ptr<const Manifest> manifest;
  const v1::Outcome outcome;
  // Whose request it was made for, if that is known. It decides who may list, export and remove it.
  const std::optional<uint32_t> uid;
  const Label label;

  // When the memory, the disk and the fleet last noted a use, each by a count of its own. They let
  // most hits write to nothing that other hits read.
  mutable std::atomic<uint64_t> used_in_memory = 0;
  mutable std::atomic<uint64_t> used_on_disk = 0;
  mutable std::atomic<uint64_t> offered_to_fleet = 0;

  // A client made it, and only a seed vouches for it. So it may go into memory, and nowhere else.
  mutable std::atomic<bool> on_a_seeds_word = false;
};

using EntryPtr = std::shared_ptr<const Entry>;

// An entry as the disk and the fleet hold it: with digests in place of its manifest and outputs.
Candidate ToCandidate(const Entry& entry);

// Of a record of any format. Its outputs may lack their data.
v1::Outcome OutcomeOf(const Candidate& candidate);
double CompileSecondsOf(const Candidate& candidate);

// The digests of the outputs that are neither empty nor held by the candidate itself.
std::vector<std::string> SeparateOutputs(const Candidate& candidate);

// The reverse of ToCandidate, for a record of any format. `load` is given the digest of each
// output. Null if it does not find one, or finds other bytes.
EntryPtr FromCandidate(const Candidate& candidate, std::shared_ptr<const Manifest> manifest,
                       absl::FunctionRef<std::optional<std::string>(const std::string&)> load);

}  // namespace cujit::cache

#endif  // CUJIT_CACHE_ENTRY_H_
