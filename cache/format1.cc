#include "cache/format1.h"

#include "absl/strings/str_join.h"
#include "cache/digest.h"

namespace cujit::cache {

v1::Outcome Format1Outcome(const Candidate& candidate) {
  v1::Outcome outcome;
  outcome.set_log(candidate.log());
  outcome.set_seconds(candidate.compile_seconds());
  const auto add = [&](std::string_view name, std::string_view digest) {
    v1::Output* output = outcome.add_outputs();
    output->set_name(name);
    output->set_digest(digest);
    return output;
  };
  add("code", candidate.artifact());
  if (!candidate.ptx().empty()) add("ptx", candidate.ptx());
  if (!candidate.lowered_names().empty()) {
    const std::string lines = absl::StrJoin(candidate.lowered_names(), "\n");
    add("lowered_names", Digest::Of(lines).bytes())->set_data(lines);
  }
  return outcome;
}

}  // namespace cujit::cache
