#include "server/engine/history.h"

#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace cujit::engine {
namespace {

using Differences = std::vector<v1::Difference>;
using Facets = std::map<std::pair<v1::MissReason, std::string>, std::string>;

constexpr size_t kMostShown = 20;
constexpr char kOrder[] = "the order of the flags";

std::string Short(std::string_view digest) {
  return "sha256 " + absl::BytesToHexString(digest.substr(0, 6));
}

std::string DigestOf(const worker::JobInput& input) {
  return input.data_digest().empty() ? std::string(cache::Digest::Of(input.data()).bytes())
                                     : input.data_digest();
}

Facets FacetsOf(const plan::Step& step) {
  const worker::Job& job = step.job;
  Facets facets;
  const auto add = [&](v1::MissReason reason, std::string_view name, std::string_view value) {
    std::string& all = facets[{reason, std::string(name)}];
    absl::StrAppend(&all, all.empty() ? "" : " ", value);
  };
  add(v1::MISS_REASON_TOOLKIT, "compiler",
      absl::StrCat("CUDA ", step.release.Text(), ", build ", job.build_id().substr(0, 12)));
  add(v1::MISS_REASON_OPTION, "output",
      job.output() == v1::KIND_UNSPECIFIED ? "all of NVRTC's" : formats::Describe(job.output()));
  std::string order;
  for (const std::string_view flag : job.flags()) {
    if (flag.starts_with(absl::StrCat("--include-path=", toolkit::kReservedFolder))) continue;
    const bool joined = flag.starts_with("-D") || flag.starts_with("-I") || flag.starts_with("-U");
    add(v1::MISS_REASON_OPTION, flag.substr(0, joined ? 2 : flag.find('=')), flag);
    absl::StrAppend(&order, flag, "\n");
  }
  add(v1::MISS_REASON_OPTION, kOrder, Short(cache::Digest::Of(order).bytes()));
  if (!step.mounts.empty()) add(v1::MISS_REASON_TOOLKIT, "the node's headers", "searched");
  if (job.working_directory() != kNeutralFolder)
    add(v1::MISS_REASON_PLACE, "working directory", job.working_directory());
  for (int i = 0; i < job.inputs_size(); ++i) {
    const worker::JobInput& input = job.inputs(i);
    const std::string label = job.inputs_size() == 1 ? "the input" : absl::StrCat("input ", i + 1);
    add(v1::MISS_REASON_SOURCE, label, Short(DigestOf(input)));
    add(v1::MISS_REASON_PLACE, "the name of " + label, input.name());
    for (const v1::Header& header : input.headers())
      add(v1::MISS_REASON_HEADER, header.name(), Short(cache::Digest::Of(header.data()).bytes()));
    for (const std::string& expression : input.name_expressions())
      add(v1::MISS_REASON_OPTION, "name expressions", expression);
  }
  return facets;
}

// What jobs are listed under, with how many are kept: their content, and their user and names.
std::vector<std::pair<std::string, int>> TopicsOf(const History::Subject& subject) {
  const worker::Job& job = subject.step.job;
  std::string content = absl::StrCat("content ", job.backend());
  std::string names = absl::StrCat("names ", job.backend(), " ", subject.user.value_or(UINT32_MAX));
  bool named = false;
  for (const worker::JobInput& input : job.inputs()) {
    absl::StrAppend(&content, DigestOf(input));
    absl::StrAppend(&names, " ", input.name());
    named |= !input.name().starts_with("default_program");
  }
  if (!named) return {{content, 8}};
  return {{content, 8}, {names, 2}};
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

// The subject's own compile would ask about the first path that differs, but perhaps no later one.
void CompareRows(const cache::PathRecords& rows,
                 absl::FunctionRef<cache::PathState(const std::string&)> look, bool other_user,
                 Differences& differences) {
  cache::PathListing listing;
  for (const cache::PathRecord& row : rows) {
    if (other_user && !differences.empty()) return;
    const cache::PathRecord now = listing.Record(row.path(), look(row.path()));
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

}  // namespace

void History::Note(const Subject& subject, std::string_view not_kept) {
  cache::Precedent fresh;
  fresh.set_key_hash(subject.key.hash());
  if (subject.user) fresh.set_user(*subject.user);
  fresh.set_not_kept(not_kept);
  for (const auto& [name, value] : FacetsOf(subject.step)) {
    cache::Facet& facet = *fresh.add_facets();
    facet.set_reason(name.first);
    facet.set_name(name.second);
    facet.set_value(value);
  }
  for (const auto& [topic, most] : TopicsOf(subject)) {
    const std::lock_guard lock(write_mutex_);
    const cache::History old = cache_.ReadHistory(topic);
    cache::History history;
    *history.add_precedents() = fresh;
    for (const cache::Precedent& precedent : old.precedents()) {
      if (history.precedents_size() < most && precedent.key_hash() != fresh.key_hash())
        *history.add_precedents() = precedent;
    }
    cache_.WriteHistory(topic, history);
  }
}

Differences History::CompareFiles(const Subject& subject, ClientFiles& files) {
  Differences nearest;
  for (const auto& [manifest, user] : cache_.Manifests(subject.key)) {
    const bool other_user = !user || user != subject.user;
    if (!files.Hold(manifest->record.client()).ok()) break;
    Differences differences;
    CompareRows(
        manifest->record.toolkit(),
        [&](const std::string& path) {
          return node_headers_.Read(subject.step.mounts, path, /*want_data=*/false).state;
        },
        other_user, differences);
    CompareRows(
        manifest->record.client(),
        [&](const std::string& path) {
          return files.Get(path).value_or(std::make_shared<ClientFile>())->state;
        },
        other_user, differences);
    if (differences.empty()) return {};  // The files are right, so it is the result that has gone.
    KeepNearer(std::move(differences), nearest);
  }
  return nearest;
}

Differences History::Explain(const Subject& subject, ClientFiles& files) {
  Differences nearest = CompareFiles(subject, files);
  if (nearest.empty()) {
    const Facets ours = FacetsOf(subject.step);
    for (const auto& [topic, most] : TopicsOf(subject)) {
      const cache::History history = cache_.ReadHistory(topic);
      for (const cache::Precedent& precedent : history.precedents()) {
        if (precedent.key_hash() == subject.key.hash())
          return {Differ(v1::MISS_REASON_NOT_KEPT,
                         precedent.not_kept().empty() ? "it was evicted" : precedent.not_kept())};
        KeepNearer(
            Compare(precedent, ours, !precedent.has_user() || precedent.user() != subject.user),
            nearest);
      }
    }
  }
  if (nearest.empty()) return {Differ(v1::MISS_REASON_FIRST_SEEN, "")};
  nearest.resize(std::min(nearest.size(), kMostShown));
  return nearest;
}

}  // namespace cujit::engine
