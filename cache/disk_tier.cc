#include "cache/disk_tier.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/bytes.h"

namespace cujit::cache {
namespace {

std::string SummaryOf(const Record& record, absl::FunctionRef<uint64_t(std::string_view)> size_of) {
  CandidateList list;
  if (!record.key.starts_with(kEntryTag) || !list.ParseFromString(record.value)) return "";
  return Summarize(record.key.substr(1), list, size_of);
}

}  // namespace

DiskTier::DiskTier(Options options)
    : on_evict_(std::move(options.on_evict)),
      store_({.path = std::move(options.path),
              .max_bytes = options.max_bytes,
              .summarize = SummaryOf,
              .on_evict =
                  [this](std::string_view record_key) {
                    if (record_key.starts_with(kEntryTag)) on_evict_(record_key.substr(1));
                  },
              .on_reset = std::move(options.on_reset)}) {}

std::optional<std::string> DiskTier::ReadRecord(char tag, std::string_view digest) {
  return store_.Get(RecordKey(tag, digest));
}

std::optional<CandidateList> DiskTier::ReadList(std::string_view hash) {
  const std::optional<std::string> bytes = ReadRecord(kEntryTag, hash);
  CandidateList list;
  if (!bytes || !list.ParseFromString(*bytes)) return std::nullopt;
  if (list.material_hash().empty()) list.set_material_hash(hash);
  return list;
}

std::vector<Candidate> DiskTier::Candidates(const Key& key) {
  std::optional<CandidateList> list = ReadList(key.hash());
  if (!list || list->handed_in_by() != key.user() ||
      list->material_digest() != key.material_digest().bytes())
    return {};
  return {std::make_move_iterator(list->mutable_candidates()->begin()),
          std::make_move_iterator(list->mutable_candidates()->end())};
}

absl::StatusOr<std::vector<std::string>> DiskTier::Hashes(std::string_view first, size_t most) {
  CUJIT_ASSIGN_OR_RETURN(std::vector<std::string> keys,
                         store_.Keys(RecordKey(kEntryTag, first), most));
  for (std::string& key : keys) key.erase(0, 1);
  return keys;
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
  for (const Candidate& candidate : Candidates(key)) {
    if (std::shared_ptr<const Manifest> manifest = ReadManifest(candidate.manifest()))
      origins.push_back({std::move(manifest), UserOf(key.user(), candidate)});
  }
  return origins;
}

std::optional<std::string> DiskTier::FindOutput(const Digest& digest) {
  std::optional<std::string> bytes = RecordTier::FindOutput(digest);
  if (bytes) store_.Touch(RecordKey(kArtifactTag, digest.bytes()));
  return bytes;
}

absl::Status DiskTier::Survey(absl::FunctionRef<void(const Listed&)> visit) {
  Listed entry{};
  return store_.Survey(kEntryTag, [&](const LruTable::Listed& record) {
    entry.hash = record.key.substr(1);
    entry.stamp = record.stamp;
    entry.used_at_ms = record.used_at_ms;
    for (std::string_view rest = record.summary; TakeSummary(rest, entry.summary);) visit(entry);
  });
}

Mutex& DiskTier::MutexOf(std::string_view hash) {
  return list_mutexes_[static_cast<unsigned char>(hash.front()) % list_mutexes_.size()];
}

absl::StatusOr<std::vector<Candidate>> DiskTier::Remove(
    std::string_view hash, absl::FunctionRef<bool(const CandidateList&, const Candidate&)> goes) {
  const MutexLock lock(MutexOf(hash));
  CandidateList list = ReadList(hash).value_or(CandidateList());
  std::vector<Candidate> removed;
  for (Candidate& candidate : std::exchange(*list.mutable_candidates(), {}))
    (goes(list, candidate) ? removed.emplace_back() : *list.add_candidates()).Swap(&candidate);
  if (removed.empty()) return removed;
  const std::string key = RecordKey(kEntryTag, hash);
  if (list.candidates().empty()) {
    CUJIT_RETURN_IF_ERROR(store_.Erase(std::array{key}).status());
  } else if (!store_.Put(std::array{Record{key, list.SerializeAsString()}})) {
    return absl::InternalError("the store takes no writes");
  }
  on_evict_(hash);
  return removed;
}

DiskTier::Added DiskTier::Put(const Key& key, Candidate fresh, bool replace,
                              std::vector<Record> records) {
  CandidateList list = ListFor(key);
  const std::string& manifest = (*list.add_candidates() = std::move(fresh)).manifest();
  // One whose outputs are lost must give way.
  const auto is_usable = [&](const Candidate& old) {
    const std::vector<std::string> needed = RecordsNeededBy(old);
    return needed == RecordsNeededBy(list.candidates(0)) ||
           std::ranges::all_of(needed,
                               [&](const auto& one) { return store_.Get(one).has_value(); });
  };
  const MutexLock lock(MutexOf(key.hash()));
  for (Candidate& old : Candidates(key)) {
    if (old.manifest() == manifest && !replace && is_usable(old)) return Added::kAlreadyThere;
    if (old.manifest() != manifest && list.candidates_size() < kMaxEntriesOfAKey)
      *list.add_candidates() = std::move(old);
  }
  const std::string bytes = list.SerializeAsString();
  records.insert(records.begin(), {RecordKey(kEntryTag, key.hash()), bytes});
  return store_.Put(records) ? Added::kYes : Added::kRefused;
}

bool DiskTier::Insert(const Key& key, const EntryPtr& entry) {
  std::vector<Record> records;
  const std::string manifest = entry->manifest->record().SerializeAsString();
  if (!manifest.empty())
    records.push_back({RecordKey(kManifestTag, entry->manifest->digest()), manifest});
  absl::flat_hash_set<std::string_view> digests;
  for (const v1::Output& output : entry->outcome.outputs()) {
    if (digests.insert(output.digest()).second)
      records.push_back({RecordKey(kArtifactTag, output.digest()), BytesOf(output.data())});
  }
  return Put(key, ToCandidate(*entry), /*replace=*/true, std::move(records)) == Added::kYes;
}

DiskTier::Added DiskTier::AddCandidate(const Key& key, Candidate candidate) {
  return Put(key, std::move(candidate), /*replace=*/false, {});
}

}  // namespace cujit::cache
