#include "server/api/history.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "proto/differences.h"
#include "server/api/facets.h"
#include "server/api/labels.h"
#include "server/tools/cuda/action.h"

namespace cujit::api {
namespace {

using Differences = std::vector<v1::Difference>;

constexpr size_t kMostShown = 20;

// What jobs are listed under, with how many are kept: their content, and their user and names.
std::vector<std::pair<std::string, int>> TopicsOf(const engine::Task& task,
                                                  const std::string& user) {
  const v1::Action& action = task.action;
  const v1::Backend backend = tools::cuda::BackendOf(action.tool());
  const std::string owner = absl::StrCat(" ", absl::StripPrefix(user, "uid:"));
  const bool is_builtin = backend != v1::BACKEND_UNSPECIFIED;
  const std::string tool = is_builtin ? absl::StrCat(backend) : "tool " + action.tool();
  std::vector<std::pair<std::string, int>> topics;
  // What only callers run serves no other user, so another's job explains nothing.
  topics.emplace_back(absl::StrCat("content ", tool, is_builtin ? "" : owner, ContentOf(task)), 8);
  std::string names;
  if (task.description.name().empty() && !GivenName(task).empty()) {
    for (const v1::ActionInput& input : action.inputs()) {
      if (!BelongsToASource(input)) absl::StrAppend(&names, " ", input.name());
    }
  } else if (const std::string name = NameOf(task); !name.empty()) {
    names = " kernel " + name;
  }
  if (!names.empty()) topics.emplace_back(absl::StrCat("names ", tool, owner, names), 2);
  return topics;
}

std::string RecordKeyOf(const std::string& topic) {
  return cache::RecordKey(cache::kHistoryTag, cache::FastHash(topic));
}

// A part of a large result, which took no time of its own, is none, and nor is a lease that was
// only taken to look.
bool IsAPrecedent(const engine::Job& job) {
  if (!job.task().counted && job.task().description.seconds() == 0) return false;
  const absl::StatusOr<engine::Answer> answer = job.result().answer;
  if (!answer.ok()) return true;
  const v1::Outcome& outcome = answer->entry->outcome;
  return outcome.result_code() != 0 || !outcome.error().empty() || !outcome.outputs().empty();
}

// Empty if it was kept.
std::string_view WhyNotKept(const engine::Job& job, bool stored) {
  const absl::StatusOr<engine::Answer> answer = job.result().answer;
  if (!answer.ok()) return "it ended without a verdict";
  switch (answer->repeats) {
    case engine::Repeats::kNoTimeMacro:
      return "it uses __TIME__ or __DATE__";
    case engine::Repeats::kNoTimings:
      return "its log has timings";
    case engine::Repeats::kInDoubt:
      return job.origin().lease && answer->entry->outcome.error().empty()
                 ? "its result might not have repeated"
                 : "it failed in a way that may not repeat";
    case engine::Repeats::kYes:
      break;
  }
  return stored ? "" : "the store did not take it";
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

bool IsAnothers(std::string_view maker, std::string_view user) {
  return maker.empty() || maker != user;
}

void KeepNearer(Differences candidate, Differences& nearest) {
  if (!candidate.empty() && (nearest.empty() || candidate.size() < nearest.size()))
    nearest = std::move(candidate);
}

Differences CompareWithNearest(const engine::Task& task, const Facets& ours,
                               const std::string& user, std::span<const cache::History> histories) {
  Differences nearest;
  for (const cache::History& history : histories) {
    for (const cache::Precedent& precedent : history.precedents()) {
      if (precedent.key_hash() == task.key.hash())
        return {Differ(v1::MISS_REASON_NOT_KEPT, precedent.not_kept().empty()
                                                     ? "it was evicted or removed"
                                                     : precedent.not_kept())};
      KeepNearer(Compare(precedent, ours,
                         IsAnothers(precedent.has_user() ? absl::StrCat("uid:", precedent.user())
                                                         : precedent.user_name(),
                                    user)),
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

v1::MissReason History::Note(const engine::Job& job, bool stored) {
  const engine::Task& task = job.task();
  const std::string& user = job.origin().user;
  const Facets facets = FacetsOf(task);
  cache::Precedent fresh;
  fresh.set_key_hash(task.key.hash());
  fresh.set_user_name(user);
  fresh.set_not_kept(WhyNotKept(job, stored));
  for (const auto& [name, value] : facets) {
    cache::Facet& facet = *fresh.add_facets();
    facet.set_reason(name.first);
    facet.set_name(name.second);
    facet.set_value(value);
  }
  std::vector<cache::History> earlier;
  for (const auto& [topic, most] : TopicsOf(task, user)) {
    const MutexLock lock(write_mutex_);
    cache::History history;
    earlier.push_back(Read(topic));
    if (!IsAPrecedent(job)) continue;
    *history.add_precedents() = fresh;
    for (const cache::Precedent& precedent : earlier.back().precedents()) {
      if (history.precedents_size() < most && precedent.key_hash() != fresh.key_hash())
        *history.add_precedents() = precedent;
    }
    const std::string key = RecordKeyOf(topic);
    const std::string bytes = history.SerializeAsString();
    disk_.store().Put(std::array{cache::Record{key, bytes}});
  }
  if (job.origin().other_files_cached) return v1::MISS_REASON_HEADER;
  return CompareWithNearest(task, facets, user, earlier).front().reason();
}

Differences History::CompareFiles(const engine::Task& task, const engine::Requester& asker,
                                  Origins origins) {
  std::ranges::move(disk_.Origins(task.key), std::back_inserter(origins));
  if (task.open_to_callers)
    std::ranges::move(disk_.Origins(task.key.For(asker.user)), std::back_inserter(origins));
  Differences nearest;
  for (const auto& [manifest, maker] : origins) {
    const bool other_user = IsAnothers(maker, asker.user);
    Differences differences;
    CompareRows(manifest->node_rows(), task.node_files.get(), other_user, differences);
    CompareRows(manifest->client_rows(), asker.files.get(), other_user, differences);
    if (differences.empty()) return {};  // The files are right, so it is the result that has gone.
    KeepNearer(std::move(differences), nearest);
  }
  return nearest;
}

Differences History::Explain(const engine::Task& task, const engine::Requester& asker,
                             Origins moved) {
  Differences nearest = CompareFiles(task, asker, std::move(moved));
  if (nearest.empty()) {
    std::vector<cache::History> histories;
    for (const auto& [topic, most] : TopicsOf(task, asker.user)) histories.push_back(Read(topic));
    nearest = CompareWithNearest(task, FacetsOf(task), asker.user, histories);
  }
  nearest.resize(std::min(nearest.size(), kMostShown));
  return nearest;
}

History::Sentences History::ExplainInWords(const engine::Task& task, const engine::Requester& asker,
                                           Origins moved) {
  Sentences sentences;
  for (const v1::Difference& difference : Explain(task, asker, std::move(moved)))
    sentences.Add(InWords(difference));
  return sentences;
}

}  // namespace cujit::api
