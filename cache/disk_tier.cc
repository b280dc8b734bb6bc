#include "cache/disk_tier.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/bytes.h"

namespace cujit::cache {

DiskTier::DiskTier(Options options)
    : store_({.path = std::move(options.path),
              .max_bytes = options.max_bytes,
              .on_evict =
                  [on_evict = std::move(options.on_evict)](std::string_view record_key) {
                    if (record_key.starts_with(kEntryTag)) on_evict(record_key.substr(1));
                  },
              .on_reset = std::move(options.on_reset)}) {}

CandidateList DiskTier::ReadCandidates(const Key& key) {
  const std::optional<std::string> bytes = store_.Get(RecordKey(kEntryTag, key.hash()));
  CandidateList list;
  if (!bytes || !list.ParseFromString(*bytes) || list.material_digest() != key.digest().bytes())
    list.Clear();
  return list;
}

std::shared_ptr<const Manifest> DiskTier::ReadManifest(const std::string& digest) {
  if (std::shared_ptr<const Manifest> known = Manifest::Find(digest)) return known;
  const std::optional<std::string> bytes =
      digest.empty() ? "" : store_.Get(RecordKey(kManifestTag, digest));
  ManifestRecord record;
  return bytes && record.ParseFromString(*bytes) ? Manifest::Of(std::move(record)) : nullptr;
}

absl::StatusOr<EntryPtr> DiskTier::Find(const Key& key, ManifestCheck holds) {
  const CandidateList list = ReadCandidates(key);
  for (const Candidate& candidate : list.candidates()) {
    std::shared_ptr<const Manifest> manifest = ReadManifest(candidate.manifest());
    if (manifest == nullptr) continue;
    CUJIT_ASSIGN_OR_RETURN(const bool matches, holds(*manifest));
    if (!matches) continue;
    EntryPtr entry = FromCandidate(candidate, std::move(manifest), [&](const std::string& digest) {
      return store_.Get(RecordKey(kArtifactTag, digest));
    });
    if (entry == nullptr) continue;
    NoteUse(key, *entry);
    return entry;
  }
  return nullptr;
}

void DiskTier::NoteUse(const Key& key, const Entry& entry) {
  const uint64_t period = store_.period();
  if (entry.used_on_disk == period) return;
  entry.used_on_disk = period;
  // In this order, an entry is evicted before the records it needs.
  store_.Touch(RecordKey(kEntryTag, key.hash()));
  if (const std::string& manifest = entry.manifest->digest(); !manifest.empty())
    store_.Touch(RecordKey(kManifestTag, manifest));
  for (const v1::Output& output : entry.outcome.outputs())
    store_.Touch(RecordKey(kArtifactTag, output.digest()));
}

std::vector<DiskTier::Origin> DiskTier::Origins(const Key& key) {
  std::vector<Origin> origins;
  const CandidateList list = ReadCandidates(key);
  for (const Candidate& candidate : list.candidates()) {
    if (std::shared_ptr<const Manifest> manifest = ReadManifest(candidate.manifest())) {
      origins.push_back({std::move(manifest),
                         candidate.has_user() ? std::optional(candidate.user()) : std::nullopt});
    }
  }
  return origins;
}

std::optional<std::string> DiskTier::FindOutput(const Digest& digest) {
  const std::string record_key = RecordKey(kArtifactTag, digest.bytes());
  std::optional<std::string> bytes = store_.Get(record_key);
  if (!bytes || Digest::Of(*bytes) != digest) return std::nullopt;
  store_.Touch(record_key);
  return bytes;
}

bool DiskTier::Insert(const Key& key, const EntryPtr& entry) {
  CandidateList list;
  list.set_material_digest(key.digest().bytes());
  const Candidate& fresh = *list.add_candidates() = ToCandidate(*entry);
  const std::string manifest_bytes = entry->manifest->record().SerializeAsString();

  const MutexLock lock(
      list_mutexes_[static_cast<unsigned char>(key.hash().front()) % list_mutexes_.size()]);
  CandidateList old = ReadCandidates(key);
  for (Candidate& candidate : *old.mutable_candidates()) {
    if (list.candidates_size() < kMaxEntriesOfAKey && candidate.manifest() != fresh.manifest())
      *list.add_candidates() = std::move(candidate);
  }
  const std::string list_bytes = list.SerializeAsString();
  std::vector<Record> records = {{RecordKey(kEntryTag, key.hash()), list_bytes}};
  if (!manifest_bytes.empty())
    records.push_back({RecordKey(kManifestTag, fresh.manifest()), manifest_bytes});
  absl::flat_hash_set<std::string_view> digests;
  for (const v1::Output& output : entry->outcome.outputs()) {
    if (digests.insert(output.digest()).second)
      records.push_back({RecordKey(kArtifactTag, output.digest()), BytesOf(output.data())});
  }
  return store_.Put(records);
}

}  // namespace cujit::cache
