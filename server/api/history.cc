#include "server/api/history.h"

#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "server/plan/plan.h"

namespace cujit::api {
namespace {

namespace cuda = tools::cuda;
using Differences = std::vector<v1::Difference>;
using Facets = std::map<std::pair<v1::MissReason, std::string>, std::string>;

constexpr size_t kMostShown = 20;
constexpr char kOrder[] = "the order of the flags";

std::string Short(std::string_view digest) {
  return "sha256 " + absl::BytesToHexString(digest.substr(0, 6));
}

std::string DigestOf(const v1::ActionInput& input) {
  return input.digest().empty() ? std::string(cache::Digest::Of(input.data()).bytes())
                                : input.digest();
}

bool BelongsToASource(const v1::ActionInput& input) {
  return input.role() == cuda::kHeader || input.role() == cuda::kNameExpression;
}

Facets FacetsOf(const engine::Task& task) {
  const v1::Action& action = task.action;
  const cuda::Properties properties = cuda::PropertiesOf(action);
  Facets facets;
  const auto add = [&](v1::MissReason reason, std::string_view name, std::string_view value) {
    std::string& all = facets[{reason, std::string(name)}];
    absl::StrAppend(&all, all.empty() ? "" : " ", value);
  };
  add(v1::MISS_REASON_TOOLKIT, "compiler",
      absl::StrCat("CUDA ", properties.release.Text(), ", build ",
                   action.tool_build().substr(0, 12)));
  add(v1::MISS_REASON_OPTION, "output",
      properties.output == v1::KIND_UNSPECIFIED ? "all of NVRTC's"
                                                : formats::Describe(properties.output));
  std::string order;
  for (const std::string_view flag : action.arguments()) {
    if (flag.starts_with(absl::StrCat("--include-path=", toolkit::kReservedFolder))) continue;
    const bool joined = flag.starts_with("-D") || flag.starts_with("-I") || flag.starts_with("-U");
    add(v1::MISS_REASON_OPTION, flag.substr(0, joined ? 2 : flag.find('=')), flag);
    absl::StrAppend(&order, flag, "\n");
  }
  add(v1::MISS_REASON_OPTION, kOrder, Short(cache::Digest::Of(order).bytes()));
  if (task.node_files != nullptr) add(v1::MISS_REASON_TOOLKIT, "the node's headers", "searched");
  if (action.working_directory() != kNeutralFolder)
    add(v1::MISS_REASON_PLACE, "working directory", action.working_directory());
  const bool one_input =
      action.inputs_size() - std::ranges::count_if(action.inputs(), BelongsToASource) == 1;
  int number = 0;
  for (const v1::ActionInput& input : action.inputs()) {
    if (input.role() == cuda::kHeader) {
      add(v1::MISS_REASON_HEADER, input.name(), Short(DigestOf(input)));
    } else if (input.role() == cuda::kNameExpression) {
      add(v1::MISS_REASON_OPTION, "name expressions", input.name());
    } else {
      const std::string label = one_input ? "the input" : absl::StrCat("input ", ++number);
      add(v1::MISS_REASON_SOURCE, label, Short(DigestOf(input)));
      add(v1::MISS_REASON_PLACE, "the name of " + label, input.name());
    }
  }
  return facets;
}

// What jobs are listed under, with how many are kept: their content, and their user and names.
std::vector<std::pair<std::string, int>> TopicsOf(const v1::Action& action,
                                                  std::optional<uint32_t> uid) {
  const v1::Backend backend = cuda::BackendOf(action.tool());
  const std::string tool = backend == v1::BACKEND_UNSPECIFIED ? absl::StrCat("tool ", action.tool())
                                                              : absl::StrCat(backend);
  std::string content = absl::StrCat("content ", tool);
  std::string names = absl::StrCat("names ", tool, " ", uid.value_or(UINT32_MAX));
  bool named = false;
  for (const v1::ActionInput& input : action.inputs()) {
    if (BelongsToASource(input)) continue;
    absl::StrAppend(&content, DigestOf(input));
    absl::StrAppend(&names, " ", input.name());
    named |= !input.name().starts_with("default_program");
  }
  if (!named) return {{content, 8}};
  return {{content, 8}, {names, 2}};
}

std::string RecordKeyOf(const std::string& topic) {
  return cache::RecordKey(cache::kHistoryTag, cache::FastHash(topic));
}

// Empty if it was kept.
std::string_view WhyNotKept(const engine::Job& job) {
  const absl::StatusOr<engine::Answer> answer = job.result().answer;
  if (!answer.ok()) return "it ended without a verdict";
  switch (answer->repeats) {
    case engine::Repeats::kNoTimeMacro:
      return "it uses __TIME__ or __DATE__";
    case engine::Repeats::kNoTimings:
      return "its log has timings";
    case engine::Repeats::kInDoubt:
      return "it failed in a way that may not repeat";
    case engine::Repeats::kYes:
      break;
  }
  return job.progress().stored ? "" : "the store did not take it";
}

v1::Difference Differ(v1::MissReason reason, std::string_view name, std::string_view cached = "",
                      std::string_view requested = "", bool other_user = false) {
  v1::Difference difference;
  difference.set_reason(reason);
  difference.set_name(other_user && requested.empty() ? "" : name);
  difference.set_cached(other_user ? "" : cached);
  difference.set_requested(requested);
  difference.set_other_user(other_user);
  return difference;
}

Differences Compare(const cache::Precedent& precedent, Facets ours, bool other_user) {
  std::map<Facets::key_type, std::pair<std::string, std::string>> both;
  for (const cache::Facet& facet : precedent.facets())
    both[{static_cast<v1::MissReason>(facet.reason()), facet.name()}].first = facet.value();
  for (auto& [name, value] : ours) both[name].second = std::move(value);
  std::erase_if(both, [](const auto& row) { return row.second.first == row.second.second; });
  if (std::ranges::count(both, v1::MISS_REASON_OPTION,
                         [](const auto& row) { return row.first.first; }) > 1)
    both.erase({v1::MISS_REASON_OPTION, kOrder});
  Differences differences;
  for (const auto& [name, values] : both) {
    v1::Difference difference =
        Differ(name.first, name.second, values.first, values.second, other_user);
    // Even how many there are is another user's business.
    if (differences.empty() ||
        difference.SerializeAsString() != differences.back().SerializeAsString())
      differences.push_back(std::move(difference));
  }
  return differences;
}

std::string Describe(const cache::PathRecord& row) {
  switch (row.type()) {
    case cache::PATH_TYPE_ABSENT:
      return "absent";
    case cache::PATH_TYPE_REGULAR:
      return Short(row.digest()) + (row.same_as() == 0 ? "" : ", a link to an earlier header");
    case cache::PATH_TYPE_DIRECTORY:
      return row.same_as() == 0 ? "a folder" : "a link to an earlier folder";
    case cache::PATH_TYPE_UNREADABLE:
      return "unreadable";
    default:
      return "refused";
  }
}

// The asker's own compile would look at the first path that differs, but perhaps at no later one.
void CompareRows(const cache::PathRecords& rows, engine::FileSource* files, bool other_user,
                 Differences& differences) {
  std::vector<cache::PathState> states(rows.size());
  if (files != nullptr) states = files->StatesOf(rows).value_or(states);
  cache::PathListing listing;
  for (int i = 0; i < rows.size() && (!other_user || differences.empty()); ++i) {
    const cache::PathRecord& row = rows[i];
    const cache::PathRecord now = listing.Record(row.path(), states[i]);
    if (now.type() != row.type() || now.digest() != row.digest() ||
        now.same_as() != row.same_as()) {
      differences.push_back(
          Differ(v1::MISS_REASON_HEADER, row.path(), Describe(row), Describe(now), other_user));
    }
  }
}

void KeepNearer(Differences candidate, Differences& nearest) {
  if (!candidate.empty() && (nearest.empty() || candidate.size() < nearest.size()))
    nearest = std::move(candidate);
}

Differences CompareWithNearest(const engine::Task& task, const Facets& ours,
                               std::optional<uint32_t> uid,
                               std::span<const cache::History> histories) {
  Differences nearest;
  for (const cache::History& history : histories) {
    for (const cache::Precedent& precedent : history.precedents()) {
      if (precedent.key_hash() == task.key.hash())
        return {Differ(v1::MISS_REASON_NOT_KEPT,
                       precedent.not_kept().empty() ? "it was evicted" : precedent.not_kept())};
      KeepNearer(Compare(precedent, ours, !precedent.has_user() || precedent.user() != uid),
                 nearest);
    }
  }
  if (nearest.empty()) return {Differ(v1::MISS_REASON_FIRST_SEEN, "")};
  return nearest;
}

}  // namespace

cache::History History::Read(const std::string& topic) {
  cache::History history;
  if (!history.ParseFromString(disk_.store().Get(RecordKeyOf(topic)).value_or(""))) history.Clear();
  return history;
}

v1::MissReason History::Note(const engine::Job& job) {
  const engine::Task& task = job.task();
  const std::optional<uint32_t> uid = job.origin().uid;
  const Facets facets = FacetsOf(task);
  cache::Precedent fresh;
  fresh.set_key_hash(task.key.hash());
  if (uid) fresh.set_user(*uid);
  fresh.set_not_kept(WhyNotKept(job));
  for (const auto& [name, value] : facets) {
    cache::Facet& facet = *fresh.add_facets();
    facet.set_reason(name.first);
    facet.set_name(name.second);
    facet.set_value(value);
  }
  std::vector<cache::History> earlier;
  for (const auto& [topic, most] : TopicsOf(task.action, uid)) {
    const MutexLock lock(write_mutex_);
    cache::History history;
    *history.add_precedents() = fresh;
    for (const cache::Precedent& precedent : earlier.emplace_back(Read(topic)).precedents()) {
      if (history.precedents_size() < most && precedent.key_hash() != fresh.key_hash())
        *history.add_precedents() = precedent;
    }
    const std::string key = RecordKeyOf(topic);
    const std::string bytes = history.SerializeAsString();
    disk_.store().Put(std::array{cache::Record{key, bytes}});
  }
  if (job.origin().other_files_cached) return v1::MISS_REASON_HEADER;
  return CompareWithNearest(task, facets, uid, earlier).front().reason();
}

Differences History::CompareFiles(const engine::Task& task, const engine::Requester& asker) {
  std::vector<cache::DiskTier::Origin> origins = disk_.Origins(task.key);
  if (task.open_to_callers)
    std::ranges::move(disk_.Origins(task.key.For(asker.user)), std::back_inserter(origins));
  Differences nearest;
  for (const auto& [manifest, maker] : origins) {
    const bool other_user = !maker || maker != asker.uid;
    Differences differences;
    CompareRows(manifest->node_rows(), task.node_files.get(), other_user, differences);
    CompareRows(manifest->client_rows(), asker.files.get(), other_user, differences);
    if (differences.empty()) return {};  // The files are right, so it is the result that has gone.
    KeepNearer(std::move(differences), nearest);
  }
  return nearest;
}

Differences History::Explain(const engine::Task& task, const engine::Requester& asker) {
  Differences nearest = CompareFiles(task, asker);
  if (nearest.empty()) {
    std::vector<cache::History> histories;
    for (const auto& [topic, most] : TopicsOf(task.action, asker.uid))
      histories.push_back(Read(topic));
    nearest = CompareWithNearest(task, FacetsOf(task), asker.uid, histories);
  }
  nearest.resize(std::min(nearest.size(), kMostShown));
  return nearest;
}

}  // namespace cujit::api
