// The calls that read the cache out. docs/moving.md says whose entries go to whom.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cache/export/format.h"
#include "server/api/queries.h"
#include "server/api/request_reader.h"

namespace cujit::api {
namespace {

constexpr size_t kPartBytes = 2 << 20;
constexpr size_t kKeysOfAPart = 1024;

// Fills one reply with entries, each after the records that it needs.
class Part {
 public:
  Part(Daemon& daemon, const Peer& peer, v1::ExportCacheResponse& reply)
      : trusted_(daemon.options.trusted_users),
        peer_(peer),
        reply_(reply),
        room_(std::min<size_t>(kPartBytes, daemon.options.limits.max_message_bytes() / 2)) {}

  // False, with nothing added, if it belongs in the next part.
  bool Add(cache::RecordTier& tier, const cache::Key& key, cache::Candidate candidate) {
    v1::CacheRecords records;
    size_t size = 0;
    const auto add = [&](std::string record_key, std::string value) {
      size += record_key.size() + value.size();
      v1::CacheRecord& record = *records.add_records();
      record.set_key(std::move(record_key));
      record.set_value(std::move(value));
    };
    for (std::string& needed : cache::RecordsNeededBy(candidate)) {
      if (keys_.contains(needed)) continue;
      std::optional<std::string> value = tier.ReadRecord(needed[0], needed.substr(1));
      if (!value) {
        reply_.set_lost(reply_.lost() + 1);
        return true;
      }
      add(std::move(needed), *std::move(value));
    }
    cache::CandidateList list = cache::ListFor(key);
    if (!key.user().empty() &&
        (key.user() == peer_.user || std::ranges::count(trusted_, key.user()) > 0))
      list.set_handed_in_by(cache::export_format::kExporter);
    candidate.clear_user();  // It would mean someone else on another node.
    if (candidate.has_label()) candidate.mutable_label()->clear_user();
    *list.add_candidates() = std::move(candidate);
    add(cache::RecordKey(cache::kEntryTag, key.material_hash()), list.SerializeAsString());

    if (size_ > 0 && size_ + size > room_) return false;
    size_ += size;
    for (v1::CacheRecord& record : *records.mutable_records()) {
      keys_.insert(record.key());
      *reply_.mutable_part()->add_records() = std::move(record);
    }
    return true;
  }

 private:
  const std::vector<std::string>& trusted_;
  const Peer& peer_;
  v1::ExportCacheResponse& reply_;
  const size_t room_;
  size_t size_ = 0;
  absl::flat_hash_set<std::string> keys_;
};

bool MayExport(const Peer& peer, const cache::CandidateList& list,
               const cache::Candidate& candidate) {
  return peer.role == Peer::kOwner ||
         (!peer.user.empty() && cache::UserOf(list.handed_in_by(), candidate) == peer.user);
}

// The seeds' records pass as they are. A cursor is a seed's number, a space, and a block's offset.
absl::Status ExportSeeds(Daemon& daemon, std::string_view cursor, v1::ExportCacheResponse& reply) {
  const auto [number, place] =
      std::pair<std::string_view, std::string_view>(absl::StrSplit(cursor, ' '));
  size_t seed = 0;
  uint64_t offset = cache::ExportReader::kFirstBlock;
  if (!cursor.empty() && (!absl::SimpleAtoi(number, &seed) || !absl::SimpleAtoi(place, &offset) ||
                          seed >= daemon.options.seeds.size()))
    return absl::InvalidArgumentError("the cursor is not one of this daemon's");
  const cache::ExportReader& file = daemon.options.seeds[seed]->file();
  const absl::StatusOr<cache::ExportReader::Block> block = file.ReadBlock(offset);
  if (block.ok()) {
    CUJIT_ASSIGN_OR_RETURN(*reply.mutable_part(), file.RecordsOf(*block));
  } else {
    reply.set_lost(1);  // At least.
  }
  const uint64_t next = block.ok() ? block->next : daemon.options.seeds[seed]->BlockAfter(offset);
  for (const v1::CacheRecord& record : reply.part().records())
    reply.set_keys(reply.keys() + (record.key().starts_with(cache::kEntryTag) ? 1 : 0));
  if (next < file.file_bytes()) {
    reply.set_cursor(absl::StrCat(seed, " ", next));
  } else if (seed + 1 < daemon.options.seeds.size()) {
    reply.set_cursor(absl::StrCat(seed + 1, " ", cache::ExportReader::kFirstBlock));
  }
  return absl::OkStatus();
}

// A cursor is a key's hash, and a byte that says how many of its entries have been dealt with.
absl::Status ExportStore(Daemon& daemon, const Peer& peer, std::string_view cursor,
                         v1::ExportCacheResponse& reply) {
  const std::string_view first = cursor.substr(0, cache::kFastHashSize);
  CUJIT_ASSIGN_OR_RETURN(const std::vector<std::string> hashes,
                         daemon.disk.Hashes(first, kKeysOfAPart + 1));
  Part part(daemon, peer, reply);
  for (const std::string& hash : hashes) {
    if (reply.keys() == kKeysOfAPart) {
      reply.set_cursor(hash + '\0');
      break;
    }
    cache::CandidateList list = daemon.disk.ReadList(hash).value_or(cache::CandidateList());
    const std::optional<cache::Key> key = cache::KeyOfList(list);
    // The oldest first, since an import puts each at the head.
    for (int done = hash == first ? static_cast<unsigned char>(cursor.back()) : 0;
         key && done < list.candidates_size(); ++done) {
      cache::Candidate& candidate = *list.mutable_candidates(list.candidates_size() - 1 - done);
      if (MayExport(peer, list, candidate) && !part.Add(daemon.disk, *key, std::move(candidate))) {
        reply.set_cursor(hash + static_cast<char>(done));
        return absl::OkStatus();
      }
    }
    reply.set_keys(reply.keys() + 1);
  }
  return absl::OkStatus();
}

// The owner's seeds and then the store, so that what is newer comes later. A cursor starts with a
// letter that says which.
absl::Status ExportAll(Daemon& daemon, const Peer& peer, std::string_view cursor,
                       v1::ExportCacheResponse& reply) {
  constexpr std::string_view kInSeeds = "s";
  constexpr std::string_view kInStore = "k";
  const bool with_seeds = peer.role == Peer::kOwner && !daemon.options.seeds.empty();
  if (cursor.empty()) {
    uint64_t total = daemon.disk.store().GetStats().entries;
    for (const auto& seed : daemon.options.seeds)
      total += with_seeds ? seed->file().summary().entries : 0;
    reply.set_total_keys(total);
    cursor = with_seeds ? kInSeeds : kInStore;
  }
  if (with_seeds && cursor.starts_with(kInSeeds)) {
    CUJIT_RETURN_IF_ERROR(ExportSeeds(daemon, cursor.substr(1), reply));
    reply.set_cursor(absl::StrCat(reply.cursor().empty() ? kInStore : kInSeeds, reply.cursor()));
    return absl::OkStatus();
  }
  CUJIT_RETURN_IF_ERROR(ExportStore(daemon, peer, cursor.substr(1), reply));
  if (!reply.cursor().empty()) reply.set_cursor(absl::StrCat(kInStore, reply.cursor()));
  return absl::OkStatus();
}

// As Part::Add. It looks where a look-up by that user would, in the same order.
bool AddUse(Daemon& daemon, const Peer& peer, const Runs::Use& use, Part& part,
            v1::ExportCacheResponse& reply) {
  std::vector<cache::Key> keys = daemon.engine.tiers().CallerKeys(use.key, peer.user);
  keys.insert(keys.begin(), use.key);
  for (cache::RecordTier* tier : daemon.record_tiers) {
    for (const cache::Key& key : keys) {
      for (cache::Candidate& candidate : tier->Candidates(key)) {
        if (candidate.manifest() == use.manifest) return part.Add(*tier, key, std::move(candidate));
      }
    }
  }
  reply.set_lost(reply.lost() + 1);
  return true;
}

// A cursor is the number of a use.
absl::Status ExportRun(Daemon& daemon, const Peer& peer, const v1::ExportCacheRequest& request,
                       v1::ExportCacheResponse& reply) {
  size_t first = 0;
  if (!request.cursor().empty() && !absl::SimpleAtoi(request.cursor(), &first))
    return absl::InvalidArgumentError("the cursor is not one of this run's");
  size_t total = 0;
  CUJIT_ASSIGN_OR_RETURN(const std::vector<Runs::Use> uses,
                         daemon.runs.Uses(peer, request.run(), first, kKeysOfAPart, total));
  reply.set_total_keys(total);
  Part part(daemon, peer, reply);
  while (reply.keys() < uses.size() && AddUse(daemon, peer, uses[reply.keys()], part, reply))
    reply.set_keys(reply.keys() + 1);
  if (first + reply.keys() < total) reply.set_cursor(absl::StrCat(first + reply.keys()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::StartRunResponse> StartRun(Daemon& daemon, const v1::StartRunRequest& request,
                                              const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  CUJIT_RETURN_IF_ERROR(Require(Peer::kUser, call.peer));
  v1::StartRunResponse reply;
  reply.set_run(daemon.runs.Start(call.peer));
  return reply;
}

absl::StatusOr<v1::ExportCacheResponse> ExportCache(Daemon& daemon,
                                                    const v1::ExportCacheRequest& request,
                                                    const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  CUJIT_RETURN_IF_ERROR(Require(Peer::kUser, call.peer));
  if (request.cursor().empty()) daemon.engine.Flush();
  v1::ExportCacheResponse reply;
  absl::Status status;
  daemon.disk.store().WhenMended([&] {
    reply.Clear();
    status = request.run().empty() ? ExportAll(daemon, call.peer, request.cursor(), reply)
                                   : ExportRun(daemon, call.peer, request, reply);
  });
  CUJIT_RETURN_IF_ERROR(status);
  if (reply.cursor().empty()) daemon.runs.End(call.peer, request.run());
  return reply;
}

}  // namespace cujit::api
