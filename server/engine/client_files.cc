#include "server/engine/client_files.h"

#include <algorithm>

#include "base/status.h"
#include "server/formats/text.h"

namespace cujit::engine {
namespace {

// A compile that has asked this often will probably want most of what its session knows, and one
// question about all of that is cheaper than one for each.
constexpr int kQuestionsBeforeAskingForAll = 8;
constexpr size_t kMostAskedAhead = 8192;
constexpr size_t kMostProvenPaths = 32768;

}  // namespace

ClientFiles::ClientFiles(const Call& call, bool verbatim, FileSessions& sessions,
                         Counters& counters)
    : call_(call), verbatim_(verbatim), sessions_(sessions), counters_(counters) {}

FileSession* ClientFiles::Session() {
  if (session_ == nullptr) session_ = sessions_.Find(call_, verbatim_);
  return session_.get();
}

absl::StatusOr<std::shared_ptr<const ClientFile>> ClientFiles::Convert(std::string path,
                                                                       v1::File& answer) const {
  ClientFile file{.path = std::move(path), .stamp = answer.stamp()};
  switch (answer.type()) {
    case v1::FILE_TYPE_ABSENT:
      break;
    case v1::FILE_TYPE_UNREADABLE:
      file.state.type = cache::PATH_TYPE_UNREADABLE;
      break;
    case v1::FILE_TYPE_REFUSED:
      file.state.type = cache::PATH_TYPE_UNSPECIFIED;
      file.refusal = answer.reason();
      break;
    case v1::FILE_TYPE_DIRECTORY:
      file.state = {cache::PATH_TYPE_DIRECTORY, {}, answer.device(), answer.inode()};
      break;
    case v1::FILE_TYPE_REGULAR: {
      counters_.header_bytes += answer.data().size();
      // What is not text goes as it is, for the compiler to judge.
      std::optional<std::string> clean =
          verbatim_ ? std::nullopt : formats::CleanText(answer.data()).value_or(std::nullopt);
      file.text =
          sessions_.texts().Intern(clean ? *std::move(clean) : std::move(*answer.mutable_data()));
      file.state = {cache::PATH_TYPE_REGULAR, file.text->digest(), answer.device(), answer.inode()};
      break;
    }
    default:
      return absl::InvalidArgumentError("a file in the client's answer has no known type");
  }
  return std::make_shared<const ClientFile>(std::move(file));
}

absl::Status ClientFiles::Take(absl::StatusOr<v1::FileAnswer> given, const v1::FileQuery& query,
                               std::span<const std::shared_ptr<const ClientFile>> known) {
  CUJIT_ASSIGN_OR_RETURN(v1::FileAnswer answer, std::move(given));
  const auto& changed = answer.changed();
  if (answer.files_size() != query.paths_size() + changed.size() ||
      std::ranges::any_of(changed, [&](uint32_t index) { return index >= known.size(); })) {
    return absl::InvalidArgumentError("the client's answer does not have one file for each path");
  }
  for (int i = 0; i < answer.files_size(); ++i) {
    const int asked = query.paths_size();
    CUJIT_ASSIGN_OR_RETURN(const auto file,
                           Convert(i < asked ? query.paths(i) : known[changed[i - asked]]->path,
                                   *answer.mutable_files(i)));
    files_.try_emplace(file->path, file);
    if (session_ == nullptr) continue;
    const std::lock_guard lock(session_->mutex);
    session_->files.erase(file->path);
    if (file->stamp != 0) session_->files.emplace(file->path, file);
    session_->size = session_->files.size();
  }
  // Those that have changed are there already.
  for (const std::shared_ptr<const ClientFile>& file : known) files_.try_emplace(file->path, file);
  return absl::OkStatus();
}

absl::Status ClientFiles::Fetch(std::span<const std::string_view> paths) {
  if (!failure_.ok() || paths.empty()) return failure_;
  // On an arena, since a hit with CUB's headers has a thousand paths.
  google::protobuf::Arena arena;
  v1::FileQuery& query = *google::protobuf::Arena::Create<v1::FileQuery>(&arena);
  std::vector<std::shared_ptr<const ClientFile>> known;
  FileSession no_session;
  FileSession& session = Session() != nullptr ? *session_ : no_session;
  std::unique_lock lock(session.mutex);
  for (const std::string_view path : paths) {
    if (files_.contains(path)) continue;
    if (const auto found = session.files.find(path); found != session.files.end()) {
      query.add_known_paths(path);
      query.add_known_stamps(found->second->stamp);
      known.push_back(found->second);
    } else {
      query.add_paths(path);
    }
  }
  lock.unlock();
  files_.reserve(files_.size() + known.size());
  if (!query.paths().empty() || !known.empty())
    failure_ = Take(call_.ask_client(query), query, known);
  return failure_;
}

absl::StatusOr<std::shared_ptr<const ClientFile>> ClientFiles::Get(const std::string& path) {
  if (!connected()) return std::make_shared<const ClientFile>();
  const std::lock_guard lock(mutex_);
  CUJIT_RETURN_IF_ERROR(failure_);
  if (const auto found = files_.find(path); found != files_.end()) return found->second;

  std::vector<std::string_view> paths = {path};
  ClientFileMap ahead;
  if (++single_questions_ == kQuestionsBeforeAskingForAll && Session() != nullptr &&
      session_->size <= kMostAskedAhead) {
    const std::lock_guard session_lock(session_->mutex);
    ahead = session_->files;
    ahead.erase(path);
    for (const auto& [name, file] : ahead) paths.push_back(name);
  }
  CUJIT_RETURN_IF_ERROR(Fetch(paths));
  return files_.at(path);
}

bool ClientFiles::Reprove(const cache::Manifest& manifest) {
  if (!files_.empty() || !failure_.ok() || Session() == nullptr) return false;
  std::shared_ptr<const Proof> proof;
  {
    const std::lock_guard lock(session_->mutex);
    if (const auto found = session_->proofs.find(&manifest); found != session_->proofs.end())
      proof = found->second;
  }
  if (proof == nullptr || proof->manifest.expired()) return false;
  absl::StatusOr<v1::FileAnswer> answer = call_.ask_client(proof->query);
  if (answer.ok() && answer->changed().empty() && answer->files().empty()) return true;
  failure_ = Take(std::move(answer), proof->query, proof->known);
  const std::lock_guard lock(session_->mutex);
  if (session_->proofs.erase(&manifest) > 0)
    session_->proven -= std::min<size_t>(proof->known.size(), session_->proven);
  return false;
}

void ClientFiles::KeepProof(const cache::Manifest& manifest) {
  if (session_ == nullptr) return;
  const auto proof = std::make_shared<Proof>(manifest.weak_from_this());
  for (const cache::PathRecord& row : manifest.record.client()) {
    if (proof->known.emplace_back(files_.at(row.path()))->stamp == 0) return;
  }
  // A client checks the files of one folder faster together.
  std::ranges::sort(proof->known, {}, [](const auto& file) {
    return std::string_view(file->path).substr(0, file->path.rfind('/'));
  });
  for (const std::shared_ptr<const ClientFile>& file : proof->known) {
    proof->query.add_known_paths(file->path);
    proof->query.add_known_stamps(file->stamp);
  }
  const std::lock_guard lock(session_->mutex);
  if (session_->proven > kMostProvenPaths) {
    session_->proofs.clear();
    session_->proven = 0;
  }
  session_->proofs[&manifest] = proof;
  session_->proven += proof->known.size();
}

absl::StatusOr<bool> ClientFiles::Hold(const cache::Manifest& manifest) {
  if (!connected() || manifest.record.client().empty()) return Hold(manifest.record.client());
  if (const std::lock_guard lock(mutex_); Reprove(manifest)) return true;
  CUJIT_ASSIGN_OR_RETURN(const bool holds, Hold(manifest.record.client()));
  if (const std::lock_guard lock(mutex_); holds) KeepProof(manifest);
  return holds;
}

absl::StatusOr<bool> ClientFiles::Hold(const cache::PathRecords& rows) {
  if (!connected()) {
    return std::ranges::all_of(
        rows, [](const auto& row) { return row.type() == cache::PATH_TYPE_ABSENT; });
  }
  std::vector<std::string_view> paths;
  paths.reserve(rows.size());
  for (const cache::PathRecord& row : rows) paths.push_back(row.path());
  const std::lock_guard lock(mutex_);
  CUJIT_RETURN_IF_ERROR(Fetch(paths));
  cache::PathListing listing;
  return std::ranges::all_of(
      rows, [&](const auto& row) { return listing.Matches(row, files_.at(row.path())->state); });
}

}  // namespace cujit::engine
