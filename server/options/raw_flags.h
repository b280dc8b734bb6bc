#ifndef CUJIT_SERVER_OPTIONS_RAW_FLAGS_H_
#define CUJIT_SERVER_OPTIONS_RAW_FLAGS_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "proto/option_specs.h"
#include "server/options/plain_flags.h"

namespace cujit::options {

// A flag from `extra_flags`, understood as far as the option specs allow.
struct RawFlag {
  std::string text;  // One argument, even if it came as two.
  std::string name;  // Without dashes.
  std::string value;
  const OptionField* field = nullptr;  // The option it spells, if any.
  const PlainFlag* plain = nullptr;    // What is known of it if it spells no option.

  // Whether the output may hold the working directory or facts about source files. That is assumed
  // of an unknown flag, since a wrong hit is worse than a miss.
  bool RecordsPlaces() const;
  // Whether `next`, the argument after this flag, is its value, as in {"--ftz", "true"}.
  bool TakesAsValue(std::string_view next) const;
};

// `text` is a dash and at least one more character.
RawFlag ReadRawFlag(std::string_view text);

// Refuses what is not a flag at all. `list` names the field, for errors.
absl::StatusOr<std::vector<RawFlag>> ReadRawFlags(
    const google::protobuf::RepeatedPtrField<std::string>& flags, std::string_view list);

// Refuses the PTX assembler's options that read or write files or do not assemble.
absl::Status CheckAssemblerOptions(std::string_view text);
// Whether they put source files' names into the output.
bool AssemblerRecordsPlaces(std::string_view text);

}  // namespace cujit::options

#endif  // CUJIT_SERVER_OPTIONS_RAW_FLAGS_H_
