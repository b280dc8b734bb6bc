#include "server/api/moved_headers.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/bytes.h"
#include "base/place_names.h"
#include "base/status.h"
#include "proto/places.h"
#include "server/api/labels.h"
#include "server/tools/cuda/action.h"

namespace cujit::api {
namespace {

namespace cuda = tools::cuda;

constexpr size_t kNowhere = std::string_view::npos;
// Starts the path of a manifest's row that pins a folder. These rows come last.
constexpr std::string_view kPin = "<pinned>";

std::string Placeholder(size_t index) { return absl::StrCat("<place ", index, ">"); }

// The absolute folder that an argument adds to the search. Empty if there is none.
std::string_view FolderIn(const v1::Action& action, int index) {
  const std::string_view argument = action.arguments(index);
  const size_t start = std::min(argument.find('/'), argument.size());
  const std::string_view option =
      start == 0 && index > 0 ? action.arguments(index - 1) : argument.substr(0, start);
  const bool includes =
      option == "-I" || option == (start == 0 ? "--include-path" : "--include-path=");
  std::string_view folder = includes ? argument.substr(start) : "";
  while (folder.ends_with('/')) folder.remove_suffix(1);
  return folder;
}

// Whether a source or a header may do more with the name of a file than print it.
bool MayComputeWithAName(std::string_view text) {
  for (const std::string_view word :
       {"__FILE__", "__builtin_FILE", "__builtin_source_location", "source_location::current"}) {
    for (size_t at = 0; (at = text.find(word, at)) != kNowhere; at += word.size()) {
      const std::string_view before = text.substr(0, at);
      // What only source_location uses, a test for it, and a pragma's message, which is logged.
      if (!before.ends_with("HAS_BUILTIN(") && !before.ends_with("__has_builtin(") &&
          !before.ends_with("define _CCCL_BUILTIN_FILE() ") && !before.ends_with("(message(") &&
          !IsOnlyPrinted(text, at, at + word.size()))
        return true;
    }
  }
  return false;
}

}  // namespace

// The requester's files, for a manifest with placeholders. Lookup asks it nothing else.
class MovedHeaders::Files : public engine::FileSource {
 public:
  explicit Files(const MovedHeaders& moved) : moved_(moved), real_(*moved.requester_.files) {}

  absl::StatusOr<std::shared_ptr<const engine::File>> Read(const std::string& path) override {
    return real_.Read(path);
  }
  absl::StatusOr<std::vector<cache::PathState>> StatesOf(const cache::PathRecords& rows) override {
    return real_.StatesOf(rows);
  }
  absl::StatusOr<bool> Holds(const cache::Manifest& manifest) override {
    const std::shared_ptr<const cache::Manifest> shown = moved_.Show(manifest);
    return shown == nullptr ? false : real_.Holds(*shown);
  }
  bool IsKnownToHold(const cache::Manifest& /*manifest*/) override { return false; }

 private:
  const MovedHeaders& moved_;
  engine::FileSource& real_;
};

MovedHeaders::MovedHeaders(engine::Engine& engine, const engine::Task& task,
                           const engine::Requester& requester)
    : engine_(engine), task_(task), requester_(requester) {
  const v1::Action& action = task.action;
  if (cuda::BackendOf(action.tool()) != v1::BACKEND_NVRTC ||
      cuda::PropertiesOf(action).records_places || cuda::OutputKindOf(action) == v1::KIND_LTOIR)
    return;
  std::vector<std::string_view> all;
  for (int i = 0; i < action.arguments_size(); ++i) {
    if (absl::StrContains(action.arguments(i), "<place ")) return;
    const std::string_view folder = FolderIn(action, i);
    if (IsPlainPath(folder) && (task.node_files == nullptr || !task.node_files->Covers(folder)))
      all.push_back(folder);
  }
  for (const std::string_view folder : all) {
    const auto holds_it = [&](std::string_view other) {
      return other != folder && IsUnder(folder, other);
    };
    if (std::ranges::none_of(all, holds_it) && std::ranges::count(folders_, folder) == 0)
      folders_.push_back(folder);
  }
}

std::string MovedHeaders::Hide(std::string_view path) const {
  for (size_t i = 0; i < folders_.size(); ++i) {
    if (IsUnder(path, folders_[i]))
      return absl::StrCat(Placeholder(i), path.substr(folders_[i].size()));
  }
  return std::string(path);
}

engine::Task MovedHeaders::HiddenTask() const {
  v1::Action action = task_.action;
  for (int i = 0; i < action.arguments_size(); ++i) {
    if (FolderIn(task_.action, i).empty()) continue;
    const std::string_view argument = task_.action.arguments(i);
    const size_t start = argument.find('/');
    action.set_arguments(i, absl::StrCat(argument.substr(0, start), Hide(argument.substr(start))));
  }
  // No request can have this key, whatever its flags say.
  v1::Property& property = *action.add_properties();
  property.set_name("moved_headers");
  property.set_value("1");
  return {task_.tool, std::move(action)};
}

std::shared_ptr<const cache::Manifest> MovedHeaders::Show(const cache::Manifest& hidden) const {
  std::vector<std::pair<std::string, std::string_view>> names;
  names.reserve(folders_.size());
  for (size_t i = 0; i < folders_.size(); ++i) names.emplace_back(Placeholder(i), folders_[i]);
  cache::ManifestRecord record;
  *record.mutable_toolkit() = hidden.node_rows();
  for (const cache::PathRecord& row : hidden.client_rows()) {
    std::string path = absl::StrReplaceAll(row.path(), names);
    if (!row.path().starts_with(kPin)) {
      (*record.add_client() = row).set_path(std::move(path));
    } else if (const std::string_view name =
                   std::string_view(row.path())
                       .substr(std::min(row.path().find('/'), row.path().size()));
               path != absl::StrCat(kPin, name, name)) {
      return nullptr;
    }
  }
  return cache::Manifest::Of(std::move(record));
}

absl::StatusOr<std::optional<MovedHeaders::Copy>> MovedHeaders::FindCopy() const {
  if (folders_.empty()) return std::nullopt;
  engine::Task hidden = HiddenTask();
  hidden.open_to_callers = task_.open_to_callers;
  hidden.for_fleet = false;
  hidden.node_files = task_.node_files;
  Files files(*this);
  engine::Lookup lookup(engine_.tiers(), hidden, files, requester_.user);
  CUJIT_ASSIGN_OR_RETURN(cache::EntryPtr entry, lookup.OnThisNode());
  if (entry == nullptr) return std::nullopt;
  return Copy{lookup.found_key(), std::move(entry)};
}

std::vector<cache::DiskTier::Origin> MovedHeaders::OriginsOfCopies(cache::DiskTier& disk) const {
  if (folders_.empty()) return {};
  const cache::Key key = HiddenTask().key;
  std::vector<cache::DiskTier::Origin> origins = disk.Origins(key);
  if (task_.open_to_callers)
    std::ranges::move(disk.Origins(key.For(requester_.user)), std::back_inserter(origins));
  for (cache::DiskTier::Origin& origin : origins) origin.manifest = Show(*origin.manifest);
  std::erase_if(origins, [](const auto& origin) { return origin.manifest == nullptr; });
  return origins;
}

absl::StatusOr<bool> MovedHeaders::Adopt() {
  CUJIT_ASSIGN_OR_RETURN(const std::optional<Copy> copy, FindCopy());
  if (!copy) return false;
  const cache::Entry& entry = *copy->entry;
  const cache::Key key = copy->key.user().empty() ? task_.key : task_.key.For(requester_.user);
  // It has the requester's paths in it, so it is the requester's.
  std::shared_ptr<const cache::Manifest> manifest = Show(*entry.manifest);
  cache::Label label = LabelOf(task_, key, *manifest, entry.outcome, requester_.user);
  if (entry.label.id() != 0 && entry.label.user() == label.user()) label.set_id(entry.label.id());
  const cache::EntryPtr shown =
      cache::Entry::Of(std::move(manifest), entry.outcome, requester_.uid, std::move(label));
  shown->on_a_seeds_word = entry.on_a_seeds_word.load();
  return shown->on_a_seeds_word ? engine_.tiers().local.front()->Insert(key, shown)
                                : engine_.tiers().Insert(key, shown);
}

std::optional<std::vector<bool>> MovedHeaders::FindPinned(const cache::Entry& entry) const {
  std::vector<bool> pinned(folders_.size());
  const auto pin = [&](const auto& matters) {
    for (size_t i = 0; i < folders_.size(); ++i) pinned[i] = pinned[i] || matters(folders_[i]);
  };
  const auto pin_named = [&](std::string_view text) {
    pin([&](std::string_view folder) { return NamesPath(text, folder); });
  };
  const auto read_code = [&](std::string_view text) {
    pin_named(text);
    if (MayComputeWithAName(text)) pinned.assign(pinned.size(), true);
  };
  // An include in a file can lead into a folder by that folder's own name.
  const auto pin_beside = [&](std::string_view file) {
    if (!file.starts_with('/')) return;
    pin([&](std::string_view folder) { return IsUnder(folder, file.substr(0, file.rfind('/'))); });
  };

  const v1::Action& action = task_.action;
  for (int i = 0; i < action.arguments_size(); ++i) {
    if (!FolderIn(action, i).empty()) continue;
    const std::string& flag = action.arguments(i);
    read_code(flag);
    // Another spelling of -I, or its root.
    if (const size_t slash = flag.find('/'); slash != kNowhere)
      pin_beside(flag.substr(slash) + (flag.ends_with('/') ? "" : "/"));
  }
  for (const v1::ActionInput& input : action.inputs()) {
    read_code(BytesOf(input.data()));
    pin_named(input.name());
    pin_beside(input.name());
  }
  for (const cache::PathRecord& row : entry.manifest->client_rows()) {
    if (absl::StrContains(row.path(), '<')) return std::nullopt;
    if (row.type() != cache::PATH_TYPE_REGULAR) continue;
    const absl::StatusOr<std::shared_ptr<const engine::File>> file =
        requester_.files->Read(row.path());
    if (!file.ok() || (*file)->text == nullptr || (*file)->text->digest().bytes() != row.digest())
      return std::nullopt;
    read_code((*file)->text->data());
    pin_beside(Hide(row.path()));
  }
  pin_named(entry.outcome.log());
  pin_named(entry.outcome.error());
  for (const v1::Output& output : entry.outcome.outputs()) {
    const std::string_view bytes = BytesOf(output.data());
    pin_named(bytes);
    pin([&](std::string_view folder) { return NamesPathAsPtx(bytes, folder); });
  }
  return pinned;
}

void MovedHeaders::KeepCopy(const cache::Key& key, const cache::Entry& entry) {
  if (folders_.empty() || entry.on_a_seeds_word) return;
  const std::optional<std::vector<bool>> pinned = FindPinned(entry);
  if (!pinned || std::ranges::count(*pinned, false) == 0) return;
  cache::ManifestRecord record = entry.manifest->record();
  for (cache::PathRecord& row : *record.mutable_client()) row.set_path(Hide(row.path()));
  for (size_t i = 0; i < folders_.size(); ++i) {
    if ((*pinned)[i])
      record.add_client()->set_path(absl::StrCat(kPin, Placeholder(i), folders_[i]));
  }
  const engine::Task hidden = HiddenTask();
  cache::Label label = entry.label;
  label.set_is_copy(true);
  engine_.tiers().Insert(key == task_.key ? hidden.key : hidden.key.For(requester_.user),
                         cache::Entry::Of(cache::Manifest::Of(std::move(record)), entry.outcome,
                                          entry.uid, std::move(label)));
}

}  // namespace cujit::api
