#ifndef CUJIT_SERVER_OPTIONS_FLAG_WRITER_H_
#define CUJIT_SERVER_OPTIONS_FLAG_WRITER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "server/options/settings.h"

namespace cujit::options {

using Flags = std::vector<std::string>;

// Spells the options for each step of one plan, and knows which of them no step has taken.
// The target and the other options marked `planned` are the planner's to spell.
class FlagWriter {
 public:
  explicit FlagWriter(const Settings& settings);

  // The first kind of step to ask gets `extra_flags`.
  Flags ForNvrtc();
  Flags ForNvvm();
  // Only the math options.
  Flags ForLibdevice();
  // `scope` is the widest that this link has.
  Flags ForLinker(v1::Backend linker, v1::LinkScope scope);

  // Notes that the planner has applied the option with this field number.
  void MarkApplied(int number) { applied_.insert(number); }

  // Refuses by name an option that nothing has applied. `work` says what the plan does instead.
  absl::Status CheckAllApplied(std::string_view work) const;

 private:
  template <typename SpellingOf>
  Flags Spell(SpellingOf spelling_of);
  void AddExtraFlags(v1::Backend backend, Flags& flags);

  const Settings& settings_;
  absl::flat_hash_set<int> applied_;
  v1::Backend takes_extra_flags_ = v1::BACKEND_UNSPECIFIED;
};

}  // namespace cujit::options

#endif  // CUJIT_SERVER_OPTIONS_FLAG_WRITER_H_
