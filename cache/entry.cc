#include "cache/entry.h"

#include <cmath>
#include <utility>

#include "base/bytes.h"
#include "cache/format1.h"

namespace cujit::cache {
namespace {

bool IsSeparate(const v1::Output& output) {
  static const Digest of_nothing = Digest::Of("");
  return output.data().empty() && output.digest() != of_nothing.bytes();
}

}  // namespace

EntryPtr Entry::Of(std::shared_ptr<const Manifest> manifest, v1::Outcome outcome,
                   std::optional<uint32_t> uid, Label label) {
  for (v1::Output& output : *outcome.mutable_outputs()) {
    output.set_data(Flattened(output.data()));
    output.set_digest(Digest::Of(BytesOf(output.data())).bytes());
  }
  return std::make_shared<const Entry>(std::move(manifest), std::move(outcome), uid,
                                       std::move(label));
}

const v1::Output* Entry::FindOutput(std::string_view name) const {
  for (const v1::Output& output : outcome.outputs()) {
    if (output.name() == name) return &output;
  }
  return nullptr;
}

Candidate ToCandidate(const Entry& entry) {
  Candidate candidate;
  candidate.set_manifest(entry.manifest->digest());
  if (entry.uid) candidate.set_user(*entry.uid);
  if (entry.label.id() != 0) *candidate.mutable_label() = entry.label;
  *candidate.mutable_outcome() = entry.outcome;
  for (v1::Output& output : *candidate.mutable_outcome()->mutable_outputs()) output.clear_data();
  return candidate;
}

v1::Outcome OutcomeOf(const Candidate& candidate) {
  return candidate.has_outcome() ? candidate.outcome() : Format1Outcome(candidate);
}

double CompileSecondsOf(const Candidate& candidate) {
  for (const double seconds :
       {candidate.label().seconds(), candidate.outcome().seconds(), candidate.compile_seconds()}) {
    if (seconds > 0 && std::isfinite(seconds)) return seconds;
  }
  return 0;
}

std::vector<std::string> SeparateOutputs(const Candidate& candidate) {
  std::vector<std::string> digests;
  const v1::Outcome outcome = OutcomeOf(candidate);
  for (const v1::Output& output : outcome.outputs()) {
    if (IsSeparate(output)) digests.push_back(output.digest());
  }
  return digests;
}

EntryPtr FromCandidate(const Candidate& candidate, std::shared_ptr<const Manifest> manifest,
                       absl::FunctionRef<std::optional<std::string>(const std::string&)> load) {
  v1::Outcome outcome = OutcomeOf(candidate);
  for (v1::Output& output : *outcome.mutable_outputs()) {
    if (!IsSeparate(output)) {
      output.set_data(Flattened(output.data()));
    } else if (std::optional<std::string> bytes = load(output.digest())) {
      output.set_data(OwnBytes(*std::move(bytes)));
    }
    if (Digest::Of(BytesOf(output.data())).bytes() != output.digest()) return nullptr;
  }
  return std::make_shared<const Entry>(
      std::move(manifest), std::move(outcome),
      candidate.has_user() ? std::optional(candidate.user()) : std::nullopt, candidate.label());
}

}  // namespace cujit::cache
