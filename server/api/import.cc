// The call that adds exported records to the cache. docs/moving.md says whose they then are.

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "cache/export/format.h"
#include "server/api/queries.h"
#include "server/api/request_reader.h"

namespace cujit::api {
namespace {

struct Imported {
  cache::Key key;
  cache::Candidate candidate;
  bool narrowed = false;
};

// Only the owner can vouch that a worker, or another user, has made an entry.
absl::StatusOr<Imported> ReadEntry(const v1::CacheRecord& record, const Peer& peer) {
  cache::CandidateList list;
  const bool parsed = record.key().starts_with(cache::kEntryTag) &&
                      list.ParseFromString(record.value()) && list.candidates_size() == 1;
  const bool is_exporters = list.handed_in_by() == cache::export_format::kExporter;
  const bool narrowed =
      peer.role != Peer::kOwner && !is_exporters && list.handed_in_by() != peer.user;
  if (is_exporters || narrowed) list.set_handed_in_by(peer.user);
  std::optional<cache::Key> key = parsed ? cache::KeyOfList(list) : std::nullopt;
  if (!key) return absl::DataLossError("a record is neither an entry, a manifest nor an output");
  cache::Candidate& candidate = *list.mutable_candidates(0);
  candidate.clear_user();
  if (candidate.has_label()) candidate.mutable_label()->set_user(peer.user);
  if (peer.uid) candidate.set_user(*peer.uid);
  return Imported{*std::move(key), std::move(candidate), narrowed};
}

// A full store gives a write up after 2 seconds, and an import can outrun its eviction for longer.
absl::Status Insist(cache::Store& store, absl::FunctionRef<bool()> write) {
  constexpr int kAttempts = 30;
  std::string problem;
  for (int attempt = 0; attempt < kAttempts && problem.empty(); ++attempt) {
    if (write()) return absl::OkStatus();
    problem = store.GetStats().problem;
  }
  return absl::ResourceExhaustedError(
      "the store takes no more: " +
      (problem.empty() ? "it has no room (cujitd --max-size)" : problem));
}

}  // namespace

absl::StatusOr<v1::ImportCacheResponse> ImportCache(Daemon& daemon,
                                                    const v1::ImportCacheRequest& request,
                                                    const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  CUJIT_RETURN_IF_ERROR(Require(Peer::kUser, call.peer));
  if (call.peer.user.empty()) {
    return absl::PermissionDeniedError(
        "what a client imports is kept for its user, and this connection has none");
  }
  cache::Store& store = daemon.disk.store();
  if (request.total_bytes() > store.max_bytes()) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "it holds ", request.total_bytes(), " bytes, and the cache at most ", store.max_bytes(),
        ". Raise cujitd --max-size, or serve the file in place with cujitd --seed."));
  }

  std::vector<cache::Record> contents;
  absl::flat_hash_set<std::string_view> keys;
  std::vector<Imported> entries;
  for (const v1::CacheRecord& record : request.part().records()) {
    if (!cache::IsNamedByContent(record.key())) {
      CUJIT_ASSIGN_OR_RETURN(entries.emplace_back(Imported{{"", ""}}),
                             ReadEntry(record, call.peer));
    } else if (record.key().substr(1) != cache::Digest::Of(record.value()).bytes()) {
      return absl::DataLossError("a manifest or an output does not have its digest");
    } else if (keys.insert(record.key()).second) {
      contents.push_back({record.key(), record.value()});
    }
  }
  CUJIT_RETURN_IF_ERROR(Insist(store, [&] { return contents.empty() || store.Put(contents); }));

  v1::ImportCacheResponse reply;
  for (const Imported& entry : entries) {
    using Added = cache::DiskTier::Added;
    Added added = Added::kRefused;
    CUJIT_RETURN_IF_ERROR(Insist(store, [&] {
      return (added = daemon.disk.AddCandidate(entry.key, entry.candidate)) != Added::kRefused;
    }));
    // Or else those of an earlier part would be evicted long before the entry.
    for (const std::string& needed : cache::RecordsNeededBy(entry.candidate)) {
      if (!keys.contains(needed)) store.Touch(needed);
    }
    reply.set_narrowed(reply.narrowed() + (entry.narrowed ? 1 : 0));
    reply.set_added(reply.added() + (added == Added::kYes ? 1 : 0));
  }
  reply.set_already_cached(entries.size() - reply.added());
  return reply;
}

}  // namespace cujit::api
