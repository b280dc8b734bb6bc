#include "server/engine/job_files.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace cujit::engine {

template <typename Question>
auto JobFiles::AskClient(const Question& question) {
  const auto ask = [&](const auto& call) {
    job_.SetAwaitingProvider(true);
    auto answer = call();
    job_.SetAwaitingProvider(false);
    return answer;
  };
  auto answer = ask([&] { return question(*job_.provider()); });
  if (answer.ok()) return answer;
  const cache::PathRecords so_far = job_.ClientRows();
  for (const std::shared_ptr<FileSource>& waiter : job_.Waiters()) {
    job_.SetProvider(waiter);
    if (ask([&] { return FirstDifference(so_far, *waiter); }).value_or(0).has_value()) continue;
    answer = ask([&] { return question(*waiter); });
    if (answer.ok()) return answer;
  }
  abandoned_ = true;
  return decltype(answer)(absl::CancelledError("no client is left to show its files"));
}

absl::Status JobFiles::CheckCount(const Seen& seen, const std::string& path) const {
  if (seen.files.contains(path) || node_.files.size() + client_.files.size() < limits_.count)
    return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the compiler looks at more than the limit of ",
                                                   limits_.count, " paths (cujitd --max-headers)"));
}

absl::StatusOr<std::shared_ptr<const File>> JobFiles::FromNodeWithoutDots(const std::string& path) {
  CUJIT_RETURN_IF_ERROR(CheckCount(node_, path));
  CUJIT_ASSIGN_OR_RETURN(std::shared_ptr<const File> file, job_.task().node_files->Read(path));
  const auto [seen, added] = node_.files.try_emplace(path, file->state, file);
  if (added) node_rows_.Add(node_.listing.Record(path, file->state));
  const cache::PathState& first = seen->second.first;
  if (first.type != file->state.type || first.digest != file->state.digest)
    return absl::AbortedError("the toolkit changed during the request");
  seen->second.second = file;
  return file;
}

// The kernel would take "link/.." to the folder above the link's target, outside the toolkit.
absl::StatusOr<std::shared_ptr<const File>> JobFiles::FromNode(const std::string& path) {
  std::filesystem::path plain;
  for (const std::filesystem::path& name : std::filesystem::path(path)) {
    if (name == "..") {
      CUJIT_ASSIGN_OR_RETURN(const auto left, FromNodeWithoutDots(plain));
      if (left->state.type != cache::PATH_TYPE_DIRECTORY) return std::make_shared<const File>();
      plain = plain.parent_path();
    } else if (name != ".") {
      plain /= name;
    }
  }
  return FromNodeWithoutDots(plain);
}

bool JobFiles::IsNodePath(std::string_view path) const {
  const FileSource* node = job_.task().node_files.get();
  return node != nullptr && node->Covers(path);
}

absl::StatusOr<std::shared_ptr<const File>> JobFiles::Read(const std::string& path) {
  if (IsNodePath(path)) return FromNode(path);
  CUJIT_RETURN_IF_ERROR(CheckCount(client_, path));
  CUJIT_ASSIGN_OR_RETURN(std::shared_ptr<const File> file,
                         AskClient([&](FileSource& files) { return files.Read(path); }));
  if (const auto seen = client_.files.find(path); seen != client_.files.end()) {
    seen->second.second = file;
  } else {
    CUJIT_RETURN_IF_ERROR(Record(path, file));
  }
  return file;
}

absl::Status JobFiles::Record(const std::string& path, std::shared_ptr<const File> file) {
  CUJIT_RETURN_IF_ERROR(CheckCount(client_, path));
  if (!client_.files.try_emplace(path, file->state, file).second)
    return absl::InvalidArgumentError(path + " is listed twice among the files that were read");
  job_.AddClientRow(client_.listing.Record(path, file->state));
  if (file->state.type == cache::PATH_TYPE_UNSPECIFIED) {
    return Rejection(absl::StrCat("the compiler asked for ", path,
                                  ", which the client refuses: ", file->refusal));
  }
  if (file->text != nullptr) client_bytes_ += file->text->data().size();
  if (client_bytes_ <= limits_.bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("with ", path, " the headers pass the limit of ",
                                                   limits_.bytes,
                                                   " bytes (cujitd --max-header-size)"));
}

absl::StatusOr<bool> JobFiles::Restart(const cache::Manifest* known) {
  node_ = client_ = {};
  node_rows_.Clear();
  job_.ClearClientRows();
  client_bytes_ = 0;
  if (known == nullptr) return true;

  std::vector<cache::PathState> of_node;
  if (!known->node_rows().empty()) {
    if (job_.task().node_files == nullptr) return false;
    CUJIT_ASSIGN_OR_RETURN(of_node, job_.task().node_files->StatesOf(known->node_rows()));
  }
  CUJIT_ASSIGN_OR_RETURN(
      const std::vector<cache::PathState> of_client,
      AskClient([&](FileSource& files) { return files.StatesOf(known->client_rows()); }));
  if (cache::FirstDifference(known->node_rows(), of_node) ||
      cache::FirstDifference(known->client_rows(), of_client))
    return false;

  const auto adopt = [](Seen& seen, const std::string& path, const cache::PathState& state) {
    seen.files.try_emplace(path, state, nullptr);
    return seen.listing.Record(path, state);
  };
  for (int i = 0; i < known->node_rows().size(); ++i)
    node_rows_.Add(adopt(node_, known->node_rows()[i].path(), of_node[i]));
  for (int i = 0; i < known->client_rows().size(); ++i)
    job_.AddClientRow(adopt(client_, known->client_rows()[i].path(), of_client[i]));
  return true;
}

bool JobFiles::MentionsTime() const {
  const auto mentions = [](const auto& row) {
    const std::shared_ptr<const File>& file = row.second.second;
    return file != nullptr && file->text != nullptr && file->text->MentionsTime();
  };
  return std::ranges::any_of(node_.files, mentions) || std::ranges::any_of(client_.files, mentions);
}

std::shared_ptr<const cache::Manifest> JobFiles::Manifest() const {
  cache::ManifestRecord record;
  *record.mutable_toolkit() = node_rows_;
  *record.mutable_client() = job_.ClientRows();
  return cache::Manifest::Of(std::move(record));
}

}  // namespace cujit::engine
