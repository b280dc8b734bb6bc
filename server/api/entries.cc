// The calls that list and remove entries. Each goes through the summaries of all entries
// (cache/entry_summary.h), so no order needs an index of its own.

#include <algorithm>
#include <bit>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "server/api/entry_filter.h"
#include "server/api/queries.h"
#include "server/api/request_reader.h"

namespace cujit::api {
namespace {

using Listed = cache::DiskTier::Listed;

constexpr size_t kDefaultPage = 50;
constexpr size_t kLongestPage = 20'000;

// Where an entry stands in a list. The lowest comes first.
struct Position {
  auto operator<=>(const Position&) const = default;

  uint64_t rank;
  uint64_t id;
  // The start of its key's hash, since an entry that has moved keeps its id.
  uint64_t key;
};

struct Row {
  bool operator<(const Row& other) const { return position < other.position; }

  Position position;
  std::string hash;
  uint64_t size_bytes;
  uint64_t used_at_ms;
};

Position PositionOf(const Listed& entry, const v1::ListEntriesRequest& request) {
  const cache::EntrySummary& summary = entry.summary;
  const v1::EntryOrder order = request.order();
  // The bits of positive floats are in the order of their values.
  const uint64_t value = order == v1::ENTRY_ORDER_AGE    ? summary.made_at_ms
                         : order == v1::ENTRY_ORDER_SIZE ? summary.size_bytes
                         : order == v1::ENTRY_ORDER_COMPILE_TIME
                             ? std::bit_cast<uint32_t>(summary.seconds)
                             : entry.stamp;
  return {request.reverse() ? value : ~value, summary.id, cache::PrefixOf(entry.hash)};
}

std::string TokenOf(const Position& last) {
  return absl::StrFormat("%x-%x-%x", last.rank, last.id, last.key);
}

absl::StatusOr<std::optional<Position>> ReadToken(const std::string& token) {
  if (token.empty()) return std::nullopt;
  const std::vector<std::string_view> words = absl::StrSplit(token, '-');
  Position last{};
  if (words.size() == 3 && absl::SimpleHexAtoi(words[0], &last.rank) &&
      absl::SimpleHexAtoi(words[1], &last.id) && absl::SimpleHexAtoi(words[2], &last.key))
    return last;
  return absl::InvalidArgumentError("the page_token is not one that a list has given");
}

v1::EntryDetails DetailsOf(cache::DiskTier& disk, const cache::Candidate& candidate) {
  v1::EntryDetails details;
  details.set_arguments(candidate.label().arguments());
  const v1::Outcome outcome = cache::OutcomeOf(candidate);
  details.set_error(outcome.error());
  details.set_log(outcome.log());
  for (const v1::Output& output : outcome.outputs()) {
    v1::EntryDetails::Output& shown = *details.add_outputs();
    shown.set_name(output.name());
    shown.set_digest(absl::BytesToHexString(output.digest()));
    shown.set_size_bytes(
        disk.store().SizeOf(cache::RecordKey(cache::kArtifactTag, output.digest())));
  }
  if (const auto manifest = disk.ReadManifest(candidate.manifest())) {
    for (const cache::PathRecord& row : manifest->client_rows()) {
      if (row.type() == cache::PATH_TYPE_REGULAR) details.add_files(row.path());
    }
  }
  return details;
}

// Nothing if it has gone since it was listed.
std::optional<v1::CacheEntry> Read(cache::DiskTier& disk, const Row& row, const EntryFilter& filter,
                                   bool with_details) {
  const cache::CandidateList list = disk.ReadList(row.hash).value_or(cache::CandidateList());
  for (const cache::Candidate& candidate : list.candidates()) {
    if (cache::IdOf(row.hash, candidate) != row.position.id || !filter.MaySee(list, candidate))
      continue;
    const cache::Label& label = candidate.label();
    v1::CacheEntry entry;
    entry.set_id(absl::StrFormat("%016x", row.position.id));
    entry.set_tool(label.tool());
    entry.set_name(label.name());
    entry.set_user(cache::UserOf(list.handed_in_by(), candidate));
    entry.set_size_bytes(row.size_bytes);
    entry.set_made_at(static_cast<double>(label.made_at_ms()) / 1000);
    entry.set_used_at(static_cast<double>(row.used_at_ms) / 1000);
    entry.set_compile_seconds(cache::CompileSecondsOf(candidate));
    if (!with_details) return entry;
    *entry.mutable_details() = DetailsOf(disk, candidate);
    entry.mutable_details()->set_handed_in(!list.handed_in_by().empty());
    return entry;
  }
  return std::nullopt;
}

// Removes those of the outputs that no entry has any more, and gives their size.
absl::StatusOr<uint64_t> RemoveUnused(Daemon& daemon,
                                      std::multimap<uint64_t, std::string> outputs) {
  if (outputs.empty()) return 0;
  // An entry that comes too late for the survey stamps its outputs anew, which saves them.
  const uint64_t last_stamp = daemon.disk.store().LastStamp();
  std::vector<std::string> with_more_outputs;
  CUJIT_RETURN_IF_ERROR(daemon.disk.Survey([&](const Listed& entry) {
    for (const uint64_t prefix : entry.summary.outputs()) outputs.erase(prefix);
    if (entry.summary.output_count == entry.summary.output_prefixes.size())
      with_more_outputs.emplace_back(entry.hash);
  }));
  for (const std::string& hash : with_more_outputs) {
    const cache::CandidateList list = daemon.disk.ReadList(hash).value_or(cache::CandidateList());
    for (const cache::Candidate& candidate : list.candidates()) {
      for (const std::string& digest : cache::SeparateOutputs(candidate))
        outputs.erase(cache::PrefixOf(digest));
    }
  }
  std::vector<std::string> keys;
  for (const auto& [prefix, digest] : outputs) {
    keys.push_back(cache::RecordKey(cache::kArtifactTag, digest));
    daemon.held.Forget(digest);
  }
  return daemon.disk.store().Erase(keys, last_stamp);
}

}  // namespace

absl::StatusOr<v1::ListEntriesResponse> ListEntries(Daemon& daemon,
                                                    const v1::ListEntriesRequest& request,
                                                    const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  if (!v1::EntryOrder_IsValid(request.order()))
    return absl::InvalidArgumentError("this daemon does not know that `order`");
  CUJIT_ASSIGN_OR_RETURN(EntryFilter filter, EntryFilter::Of(request.filter(), call.peer));
  CUJIT_ASSIGN_OR_RETURN(const std::optional<Position> after, ReadToken(request.page_token()));
  const size_t page_size =
      request.page_size() == 0 ? kDefaultPage : std::min<size_t>(request.page_size(), kLongestPage);

  daemon.engine.Flush();
  v1::ListEntriesResponse reply;
  uint64_t total = 0;
  uint64_t total_bytes = 0;
  uint64_t left = 0;
  std::vector<Row> page;  // A heap, with the last row on top.
  CUJIT_RETURN_IF_ERROR(daemon.disk.Survey([&](const Listed& entry) {
    if (!filter.Takes(entry)) return;
    ++total;
    total_bytes += entry.summary.size_bytes;
    const Position position = PositionOf(entry, request);
    if (after && position <= *after) return;
    ++left;
    if (page.size() == page_size) {
      if (position > page.front().position) return;
      std::pop_heap(page.begin(), page.end());
      page.pop_back();
    }
    page.push_back({position, std::string(entry.hash), entry.summary.size_bytes, entry.used_at_ms});
    std::push_heap(page.begin(), page.end());
  }));
  CUJIT_RETURN_IF_ERROR(filter.CheckIds(daemon.disk.store()));
  reply.set_total_entries(total);
  reply.set_total_size_bytes(total_bytes);

  std::sort_heap(page.begin(), page.end());
  uint64_t bytes = 0;
  for (const Row& row : page) {
    if (std::optional<v1::CacheEntry> entry = Read(daemon.disk, row, filter, request.details())) {
      bytes += entry->ByteSizeLong();
      if (bytes > daemon.options.limits.max_message_bytes() / 2 && !reply.entries().empty()) break;
      *reply.add_entries() = *std::move(entry);
    }
    reply.set_next_page_token(--left == 0 ? "" : TokenOf(row.position));
  }
  return reply;
}

absl::StatusOr<v1::RemoveEntriesResponse> RemoveEntries(Daemon& daemon,
                                                        const v1::RemoveEntriesRequest& request,
                                                        const Call& call) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(request));
  CUJIT_ASSIGN_OR_RETURN(EntryFilter filter, EntryFilter::Of(request.filter(), call.peer));
  if (request.filter().ByteSizeLong() == 0)
    return absl::InvalidArgumentError("say which entries to remove: the filter has no condition");

  daemon.engine.Flush();
  // For each key's hash, the ids of its entries that go.
  std::map<std::string, absl::flat_hash_set<uint64_t>> going;
  absl::flat_hash_set<uint64_t> ids;
  CUJIT_RETURN_IF_ERROR(daemon.disk.Survey([&](const Listed& entry) {
    if (!filter.Takes(entry)) return;
    going[std::string(entry.hash)].insert(entry.summary.id);
    ids.insert(entry.summary.id);
  }));
  CUJIT_RETURN_IF_ERROR(filter.CheckIds(daemon.disk.store()));
  // A copy would bring its entry back.
  CUJIT_RETURN_IF_ERROR(daemon.disk.Survey([&](const Listed& entry) {
    if (entry.summary.is_copy != 0 && ids.contains(entry.summary.id))
      going[std::string(entry.hash)].insert(entry.summary.id);
  }));

  v1::RemoveEntriesResponse reply;
  std::multimap<uint64_t, std::string> outputs;
  for (const auto& [hash, its_ids] : going) {
    CUJIT_ASSIGN_OR_RETURN(
        const std::vector<cache::Candidate> removed,
        daemon.disk.Remove(hash, [&](const cache::CandidateList& list, const auto& candidate) {
          return its_ids.contains(cache::IdOf(hash, candidate)) && filter.MaySee(list, candidate);
        }));
    for (const cache::Candidate& candidate : removed) {
      reply.set_entries(reply.entries() + (candidate.label().is_copy() ? 0 : 1));
      for (std::string& digest : cache::SeparateOutputs(candidate))
        outputs.emplace(cache::PrefixOf(digest), std::move(digest));
    }
  }
  CUJIT_ASSIGN_OR_RETURN(const uint64_t freed, RemoveUnused(daemon, std::move(outputs)));
  reply.set_freed_bytes(freed);
  reply.set_may_be_elsewhere(!daemon.options.seeds.empty() || daemon.options.fleet != nullptr);
  return reply;
}

}  // namespace cujit::api
