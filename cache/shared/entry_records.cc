#include "cache/shared/entry_records.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "base/bytes.h"

namespace cujit::cache {
namespace {

using Name = RecordStore::Name;

// Outputs up to this size in all travel in their entry too. A key's 16 entries are read together.
constexpr size_t kMostBytesInAnEntry = 128 << 10;

Name EntryName(const Key& key) { return {RecordStore::kEntry, std::string(key.digest().bytes())}; }

std::vector<Name> OutputNames(const Candidate& candidate) {
  std::vector<Name> names;
  for (std::string& digest : SeparateOutputs(candidate))
    names.push_back({RecordStore::kArtifact, std::move(digest)});
  return names;
}

}  // namespace

// The manifests and outputs that one look-up has read.
class EntryRecords::Parts {
 public:
  Parts(EntryRecords& records, bool fresh) : records_(records), fresh_(fresh) {}

  void Fetch(std::vector<Name> names) {
    std::erase_if(names, [&](const Name& name) { return !read_.try_emplace(name.Text()).second; });
    std::vector<RecordStore::Values> values = records_.store_.Read(names, fresh_);
    for (size_t i = 0; i < names.size(); ++i) {
      if (!values[i].empty())
        read_[names[i].Text()] = records_.signer_.Verify(names[i], std::move(values[i][0]));
    }
  }

  const std::optional<std::string>& operator[](const Name& name) { return read_[name.Text()]; }

  // One for each candidate, and null where it is lost.
  std::vector<std::shared_ptr<const Manifest>> ManifestsOf(std::span<const Candidate> candidates) {
    std::vector<std::shared_ptr<const Manifest>> manifests;
    std::vector<Name> wanted;
    for (const Candidate& candidate : candidates) {
      const std::string& digest = candidate.manifest();
      if (manifests.emplace_back(digest.empty() ? Manifest::Of({}) : Manifest::Find(digest)) ==
          nullptr)
        wanted.push_back({RecordStore::kManifest, digest});
    }
    // A key's only entry nearly always holds, so its outputs come on the same trip.
    if (candidates.size() == 1 && !wanted.empty())
      std::ranges::move(OutputNames(candidates[0]), std::back_inserter(wanted));
    Fetch(std::move(wanted));
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (manifests[i] != nullptr) continue;
      if (const auto& bytes = (*this)[{RecordStore::kManifest, candidates[i].manifest()}])
        manifests[i] = Manifest::Parse(*bytes, candidates[i].manifest());
    }
    return manifests;
  }

 private:
  EntryRecords& records_;
  const bool fresh_;
  absl::flat_hash_map<std::string, std::optional<std::string>> read_;
};

std::vector<Candidate> EntryRecords::CandidatesIn(const Name& name, RecordStore::Values records) {
  std::vector<Candidate> candidates;
  for (std::string& record : records) {
    const std::optional<std::string> payload = signer_.Verify(name, std::move(record));
    if (Candidate candidate;
        payload && candidate.ParseFromString(*payload) &&
        std::ranges::count(candidates, candidate.manifest(), &Candidate::manifest) == 0)
      candidates.push_back(std::move(candidate));
  }
  return candidates;
}

absl::StatusOr<SharedTier::Found> EntryRecords::FindFirst(std::span<const Key* const> keys,
                                                          ManifestCheck holds, bool fresh) {
  std::vector<Name> names;
  for (const Key* key : keys) names.push_back(EntryName(*key));
  std::vector<RecordStore::Values> lists = store_.Read(names, fresh);
  Parts parts(*this, fresh);
  for (size_t key = 0; key < keys.size(); ++key) {
    const std::vector<Candidate> candidates = CandidatesIn(names[key], std::move(lists[key]));
    const std::vector<std::shared_ptr<const Manifest>> manifests = parts.ManifestsOf(candidates);
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (manifests[i] == nullptr) continue;
      CUJIT_ASSIGN_OR_RETURN(const bool matches, holds(*manifests[i]));
      if (!matches) continue;
      parts.Fetch(OutputNames(candidates[i]));
      if (EntryPtr entry = FromCandidate(
              candidates[i], manifests[i],
              [&](const std::string& digest) { return parts[{RecordStore::kArtifact, digest}]; }))
        return SharedTier::Found{std::move(entry), key};
    }
  }
  return SharedTier::Found();
}

std::optional<std::string> EntryRecords::FindOutput(const Digest& digest) {
  const Name name = {RecordStore::kArtifact, std::string(digest.bytes())};
  RecordStore::Values values = std::move(store_.Read({&name, 1}, /*fresh=*/true)[0]);
  return values.empty() ? std::nullopt : signer_.Verify(name, std::move(values[0]));
}

std::optional<bool> EntryRecords::Has(const Key& key, const Manifest& manifest) {
  const Name name = EntryName(key);
  const std::vector<Candidate> candidates =
      CandidatesIn(name, std::move(store_.Read({&name, 1}, /*fresh=*/true)[0]));
  const auto found = std::ranges::find(candidates, manifest.digest(), &Candidate::manifest);
  if (found == candidates.end()) return false;
  std::vector<Name> parts = OutputNames(*found);
  if (!manifest.digest().empty()) parts.push_back({RecordStore::kManifest, manifest.digest()});
  return store_.HasAll(parts);
}

bool EntryRecords::Write(const Key& key, const Entry& entry) {
  Candidate candidate = ToCandidate(entry);
  candidate.clear_user();  // Another node must not take this node's users for its own.
  if (candidate.has_label()) candidate.mutable_label()->clear_user();
  std::vector<RecordStore::Item> parts;
  size_t output_bytes = 0;
  // Each is also there by itself, to be fetched by its digest.
  for (const v1::Output& output : entry.outcome.outputs()) {
    parts.push_back(
        signer_.Sign({RecordStore::kArtifact, output.digest()}, BytesOf(output.data())));
    output_bytes += output.data().size();
  }
  if (output_bytes <= kMostBytesInAnEntry) *candidate.mutable_outcome() = entry.outcome;
  if (!candidate.manifest().empty()) {
    parts.push_back(signer_.Sign({RecordStore::kManifest, candidate.manifest()},
                                 entry.manifest->record().SerializeAsString()));
  }
  return store_.Write(std::move(parts)) &&
         store_.AddEntry(signer_.Sign(EntryName(key), candidate.SerializeAsString()),
                         candidate.manifest());
}

}  // namespace cujit::cache
