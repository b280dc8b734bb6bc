#include "server/api/facets.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/kernel_names.h"
#include "server/plan/plan.h"
#include "server/tools/cuda/calls.h"

namespace cujit::api {
namespace {

namespace cuda = tools::cuda;

constexpr size_t kMostKeyParts = 100;
constexpr size_t kLongestValue = 200;
// These two differ whenever something else does, and are told only if nothing else is.
constexpr char kOrder[] = "the order of the flags";
constexpr char kWholeKey[] = "the tool's own key (the code, its inputs or more)";
constexpr std::string_view kNameOf = "the name of ";

std::string DigestOf(const v1::ActionInput& input) {
  return input.digest().empty() ? std::string(cache::Digest::Of(input.data()).bytes())
                                : input.digest();
}

// For a value that a client may have made of any length.
std::string Bounded(std::string_view value) {
  return value.size() <= kLongestValue ? std::string(value)
                                       : Short(cache::Digest::Of(value).bytes());
}

void Add(v1::MissReason reason, std::string_view name, std::string_view value, Facets& facets) {
  std::string& all = facets[{reason, std::string(name)}];
  absl::StrAppend(&all, all.empty() ? "" : " ", value);
}

void AddFlags(const v1::Action& action, Facets& facets) {
  std::string order;
  std::string_view name;
  bool may_take_a_value = false;
  for (const std::string_view flag : action.arguments()) {
    if (flag.starts_with(absl::StrCat("--include-path=", toolkit::kReservedFolder))) continue;
    if (!may_take_a_value || flag.starts_with('-')) {
      const bool joined = flag.size() > 1 && flag[0] == '-' && absl::StrContains("DIUO", flag[1]);
      name = flag.substr(0, joined ? 2 : flag.find('='));
    }
    may_take_a_value = flag == name && flag.starts_with('-');
    Add(v1::MISS_REASON_OPTION, name, flag, facets);
    absl::StrAppend(&order, flag, "\n");
  }
  Add(v1::MISS_REASON_OPTION, kOrder, Short(cache::Digest::Of(order).bytes()), facets);
}

void AddInputs(const v1::Action& action, Facets& facets) {
  const bool one_input =
      action.inputs_size() - std::ranges::count_if(action.inputs(), BelongsToASource) == 1;
  int number = 0;
  for (const v1::ActionInput& input : action.inputs()) {
    if (input.role() == cuda::kHeader) {
      Add(v1::MISS_REASON_HEADER, input.name(), Short(DigestOf(input)), facets);
    } else if (input.role() == cuda::kNameExpression) {
      Add(v1::MISS_REASON_OPTION, "name expressions", input.name(), facets);
    } else {
      const std::string label = one_input ? "the input" : absl::StrCat("input ", ++number);
      Add(v1::MISS_REASON_SOURCE, label, Short(DigestOf(input)), facets);
      Add(v1::MISS_REASON_PLACE, absl::StrCat(kNameOf, label), input.name(), facets);
    }
  }
}

void AddLibrary(const engine::Task& task, Facets& facets) {
  const cuda::Properties properties = cuda::PropertiesOf(task.action);
  Add(v1::MISS_REASON_TOOLKIT, "compiler",
      absl::StrCat("CUDA ", properties.release.Text(), ", build ",
                   task.action.tool_build().substr(0, 12)),
      facets);
  Add(v1::MISS_REASON_OPTION, "output",
      properties.output == v1::KIND_UNSPECIFIED ? "all of NVRTC's"
                                                : formats::Describe(properties.output),
      facets);
  if (task.node_files != nullptr)
    Add(v1::MISS_REASON_TOOLKIT, "the node's headers", "searched", facets);
  if (!cuda::HoldsCalls(task.action)) return;
  for (const v1::Property& property : task.action.properties()) {
    v1::LibraryCall call;
    if (!call.ParseFromString(property.value())) continue;
    for (const std::string_view flag : call.options())
      Add(v1::MISS_REASON_OPTION, flag.substr(0, flag.find('=')), flag, facets);
  }
}

// For a tool that the daemon knows nothing of.
void AddProgram(const v1::Action& action, Facets& facets) {
  Add(v1::MISS_REASON_TOOLKIT, "build", Bounded(action.tool_build()), facets);
  for (const v1::Property& property : action.properties() | std::views::take(kMostKeyParts))
    Add(v1::MISS_REASON_TOOLKIT, Bounded(property.name()), Bounded(property.value()), facets);
  for (const std::string& row : action.environment() | std::views::take(kMostKeyParts))
    Add(v1::MISS_REASON_OPTION, Bounded(row.substr(0, row.find('='))), Bounded(row), facets);
}

Facets FacetsOfDescription(const engine::Task& task) {
  Facets facets;
  for (const auto& part : task.description.key_parts() | std::views::take(kMostKeyParts)) {
    const bool is_known =
        part.kind() == v1::MISS_REASON_SOURCE || part.kind() == v1::MISS_REASON_TOOLKIT;
    Add(is_known ? part.kind() : v1::MISS_REASON_OPTION, Bounded(part.name()),
        Bounded(part.value()), facets);
  }
  Add(v1::MISS_REASON_SOURCE, kWholeKey, Short(task.key.material_digest().bytes()), facets);
  return facets;
}

}  // namespace

std::string Short(std::string_view digest) {
  return "sha256 " + absl::BytesToHexString(digest.substr(0, 6));
}

bool BelongsToASource(const v1::ActionInput& input) {
  return input.role() == cuda::kHeader || input.role() == cuda::kNameExpression;
}

Facets FacetsOf(const engine::Task& task) {
  if (!task.description.name().empty()) return FacetsOfDescription(task);
  const v1::Action& action = task.action;
  Facets facets;
  if (cuda::BackendOf(action.tool()) == v1::BACKEND_UNSPECIFIED) {
    AddProgram(action, facets);
  } else {
    AddLibrary(task, facets);
  }
  AddFlags(action, facets);
  AddInputs(action, facets);
  if (action.working_directory() != kNeutralFolder)
    Add(v1::MISS_REASON_PLACE, "working directory", action.working_directory(), facets);
  return facets;
}

std::string ContentOf(const engine::Task& task) {
  std::string content;
  for (const auto& part : task.description.key_parts()) {
    if (part.kind() == v1::MISS_REASON_SOURCE) content += part.value();
  }
  for (const v1::ActionInput& input : task.action.inputs()) {
    if (!BelongsToASource(input)) content += DigestOf(input);
  }
  return content.empty() ? task.key.hash() : content;
}

v1::Difference Differ(v1::MissReason reason, std::string_view name, std::string_view cached,
                      std::string_view requested, bool other_user) {
  v1::Difference difference;
  difference.set_reason(reason);
  difference.set_name(other_user && requested.empty() ? "" : name);
  difference.set_cached(other_user ? "" : cached);
  difference.set_requested(requested);
  difference.set_other_user(other_user);
  return difference;
}

std::vector<v1::Difference> Compare(const cache::Precedent& precedent, Facets ours,
                                    bool other_user) {
  std::map<Facets::key_type, std::pair<std::string, std::string>> both;
  for (const cache::Facet& facet : precedent.facets())
    both[{static_cast<v1::MissReason>(facet.reason()), facet.name()}].first = facet.value();
  for (auto& [name, value] : ours) both[name].second = std::move(value);
  std::erase_if(both, [](const auto& row) { return row.second.first == row.second.second; });
  if (std::ranges::count(both, v1::MISS_REASON_OPTION,
                         [](const auto& row) { return row.first.first; }) > 1)
    both.erase({v1::MISS_REASON_OPTION, kOrder});
  if (both.size() > 1) both.erase({v1::MISS_REASON_SOURCE, kWholeKey});
  // A name that is made up may be a hash of the content.
  if (const auto name = both.find({v1::MISS_REASON_PLACE, absl::StrCat(kNameOf, "the input")});
      name != both.end() && both.size() > 1 && ChosenFileName(name->second.second).empty())
    both.erase(name);

  std::vector<v1::Difference> differences;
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

}  // namespace cujit::api
