#include "cache/cache.h"

#include <utility>

namespace cujit::cache {
namespace {

std::string RecordKey(char tag, std::string_view name) { return std::string(1, tag).append(name); }

}  // namespace

std::shared_ptr<const Artifact> Artifact::Of(std::string bytes) {
  const Digest digest = Digest::Of(bytes);
  return std::make_shared<const Artifact>(Artifact{digest, std::move(bytes)});
}

Candidate ToCandidate(const Result& result, std::string_view manifest) {
  Candidate candidate;
  if (!manifest.empty()) candidate.set_manifest(Digest::Of(manifest).bytes());
  candidate.set_artifact(result.artifact->digest.bytes());
  if (result.ptx != nullptr) candidate.set_ptx(result.ptx->digest.bytes());
  candidate.set_log(result.log);
  candidate.mutable_lowered_names()->Assign(result.lowered_names.begin(),
                                            result.lowered_names.end());
  candidate.set_compile_seconds(result.compile_seconds);
  if (result.user) candidate.set_user(*result.user);
  return candidate;
}

std::optional<Result> FromCandidate(
    const Candidate& candidate,
    absl::FunctionRef<std::shared_ptr<const Artifact>(const std::string&)> load) {
  Result result = {load(candidate.artifact()),
                   candidate.log(),
                   {candidate.lowered_names().begin(), candidate.lowered_names().end()},
                   candidate.compile_seconds()};
  if (!candidate.ptx().empty()) result.ptx = load(candidate.ptx());
  if (result.artifact == nullptr || (!candidate.ptx().empty() && result.ptx == nullptr))
    return std::nullopt;
  return result;
}

Cache::Cache(const Options& options)
    : memory_(options.memory_bytes),
      store_({.path = options.path,
              .max_bytes = options.max_bytes,
              .on_evict = [this](std::string_view key) { memory_.Erase(key); },
              .on_reset = [this] { memory_.Clear(); }}) {}

std::shared_ptr<const Cache::HotEntry> Cache::LoadEntry(const Key& key, Reach reach) {
  const std::string record_key = RecordKey(kEntryTag, key.hash());
  if (auto hot = memory_.Find<HotEntry>(record_key)) {
    return hot->material == key.material() ? hot : nullptr;
  }
  if (reach == Reach::kMemory) return nullptr;
  const std::optional<std::string> bytes = store_.Get(record_key);
  auto hot = std::make_shared<HotEntry>();
  if (!bytes || !hot->entry.ParseFromString(*bytes) ||
      hot->entry.material_digest() != Digest::Of(key.material()).bytes()) {
    return nullptr;
  }
  hot->material = key.material();
  memory_.Insert(record_key, hot, hot->material.size() + bytes->size());
  return hot;
}

std::shared_ptr<const Manifest> Cache::LoadManifest(const std::string& record_key, Reach reach) {
  if (auto hot = memory_.Find<Manifest>(record_key); hot || reach == Reach::kMemory) return hot;
  const std::optional<std::string> bytes = store_.Get(record_key);
  auto manifest = std::make_shared<Manifest>();
  if (!bytes || !manifest->record.ParseFromString(*bytes)) return nullptr;
  memory_.Insert(record_key, manifest, manifest->record.SpaceUsedLong());
  return manifest;
}

std::shared_ptr<const Artifact> Cache::LoadArtifact(const std::string& record_key, Reach reach) {
  if (auto hot = memory_.Find<Artifact>(record_key); hot || reach == Reach::kMemory) return hot;
  std::optional<std::string> bytes = store_.Get(record_key);
  if (!bytes) return nullptr;
  std::shared_ptr<const Artifact> artifact = Artifact::Of(*std::move(bytes));
  if (RecordKey(kArtifactTag, artifact->digest.bytes()) != record_key) return nullptr;
  memory_.Insert(record_key, artifact, artifact->bytes.size());
  return artifact;
}

absl::StatusOr<std::optional<Result>> Cache::Find(const Key& key, Reach reach,
                                                  ManifestCheck holds) {
  const std::shared_ptr<const HotEntry> hot = LoadEntry(key, reach);
  if (hot == nullptr) return std::nullopt;
  for (const Candidate& candidate : hot->entry.candidates()) {
    const std::string manifest_key = RecordKey(kManifestTag, candidate.manifest());
    if (!candidate.manifest().empty()) {
      const std::shared_ptr<const Manifest> manifest = LoadManifest(manifest_key, reach);
      if (manifest == nullptr) continue;
      CUJIT_ASSIGN_OR_RETURN(const bool matches, holds(*manifest));
      if (!matches) continue;
    }
    // In this order, an entry is evicted before the records it needs.
    store_.Touch(RecordKey(kEntryTag, key.hash()));
    if (!candidate.manifest().empty()) store_.Touch(manifest_key);
    std::optional<Result> result = FromCandidate(candidate, [&](const std::string& digest) {
      const std::string artifact_key = RecordKey(kArtifactTag, digest);
      store_.Touch(artifact_key);
      return LoadArtifact(artifact_key, reach);
    });
    if (result) return result;
  }
  return std::nullopt;
}

std::vector<std::pair<std::shared_ptr<const Manifest>, std::optional<uint32_t>>> Cache::Manifests(
    const Key& key) {
  std::vector<std::pair<std::shared_ptr<const Manifest>, std::optional<uint32_t>>> manifests;
  const std::shared_ptr<const HotEntry> hot = LoadEntry(key, Reach::kDisk);
  if (hot == nullptr) return manifests;
  for (const Candidate& candidate : hot->entry.candidates()) {
    auto manifest = candidate.manifest().empty()
                        ? std::make_shared<const Manifest>()
                        : LoadManifest(RecordKey(kManifestTag, candidate.manifest()), Reach::kDisk);
    if (manifest != nullptr)
      manifests.emplace_back(std::move(manifest),
                             candidate.has_user() ? std::optional(candidate.user()) : std::nullopt);
  }
  return manifests;
}

History Cache::ReadHistory(std::string_view topic) {
  History history;
  if (!history.ParseFromString(store_.Get(RecordKey(kHistoryTag, FastHash(topic))).value_or("")))
    history.Clear();
  return history;
}

void Cache::WriteHistory(std::string_view topic, const History& history) {
  const std::string bytes = history.SerializeAsString();
  const Record records[] = {{RecordKey(kHistoryTag, FastHash(topic)), bytes}};
  store_.Put(records);
}

std::shared_ptr<const Artifact> Cache::FindArtifact(const Digest& digest, Reach reach) {
  const std::string record_key = RecordKey(kArtifactTag, digest.bytes());
  std::shared_ptr<const Artifact> artifact = LoadArtifact(record_key, reach);
  if (artifact != nullptr) store_.Touch(record_key);
  return artifact;
}

bool Cache::Insert(const Key& key, const std::shared_ptr<const Manifest>& manifest,
                   const Result& result) {
  const std::string manifest_bytes = manifest->record.SerializeAsString();
  auto hot = std::make_shared<HotEntry>();
  hot->material = key.material();
  hot->entry.set_material_digest(Digest::Of(key.material()).bytes());
  const Candidate& fresh = *hot->entry.add_candidates() = ToCandidate(result, manifest_bytes);
  const std::string entry_key = RecordKey(kEntryTag, key.hash());
  const std::string manifest_key = RecordKey(kManifestTag, fresh.manifest());
  const std::string artifact_key = RecordKey(kArtifactTag, fresh.artifact());

  const std::lock_guard lock(entry_mutex_);
  if (const std::shared_ptr<const HotEntry> old = LoadEntry(key, Reach::kDisk)) {
    for (const Candidate& candidate : old->entry.candidates()) {
      if (hot->entry.candidates_size() == kMaxCandidates) break;
      if (candidate.manifest() != fresh.manifest()) *hot->entry.add_candidates() = candidate;
    }
  }
  const std::string entry_bytes = hot->entry.SerializeAsString();
  std::vector<Record> records = {{entry_key, entry_bytes}};
  if (!manifest_bytes.empty()) records.push_back({manifest_key, manifest_bytes});
  records.push_back({artifact_key, result.artifact->bytes});
  const std::string ptx_key = RecordKey(kArtifactTag, fresh.ptx());
  if (result.ptx != nullptr) records.push_back({ptx_key, result.ptx->bytes});
  if (!store_.Put(records)) return false;

  // A manifest that is already in memory keeps its mark.
  if (!manifest_bytes.empty() && memory_.Find<Manifest>(manifest_key) == nullptr) {
    memory_.Insert(manifest_key, manifest, manifest->record.SpaceUsedLong());
  }
  memory_.Insert(artifact_key, result.artifact, result.artifact->bytes.size());
  if (result.ptx != nullptr) memory_.Insert(ptx_key, result.ptx, result.ptx->bytes.size());
  memory_.Insert(entry_key, hot, hot->material.size() + entry_bytes.size());
  return true;
}

}  // namespace cujit::cache
