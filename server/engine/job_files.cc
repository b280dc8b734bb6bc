#include "server/engine/job_files.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "proto/places.h"
#include "server/formats/text.h"
#include "server/plan/plan.h"

namespace cujit::engine {
namespace {

bool IsUnder(std::string_view path, std::string_view folder) {
  return absl::ConsumePrefix(&path, folder) && (path.empty() || path.starts_with('/'));
}

}  // namespace

bool JobFiles::IsToolkitPath(std::string_view path) const {
  return std::ranges::any_of(sources_.mounts, [&](const toolkit::Mount& mount) {
    return IsUnder(path, mount.virtual_path);
  });
}

absl::StatusOr<toolkit::HeaderFile> JobFiles::FromToolkit(const std::string& path, bool want_data) {
  toolkit::HeaderFile file = sources_.node_headers.Read(sources_.mounts, path, want_data);
  const auto [seen, added] = toolkit_files_.try_emplace(path, file.state);
  if (added) *manifest_->record.add_toolkit() = toolkit_listing_.Record(path, file.state);
  if (seen->second.type != file.state.type || seen->second.digest != file.state.digest)
    return absl::AbortedError("the toolkit changed during the request");
  file_mentions_time_ |= file.mentions_time;
  return file;
}

absl::StatusOr<std::shared_ptr<const ClientFile>> JobFiles::FromClient(const std::string& path) {
  if (const auto found = client_files_.find(path); found != client_files_.end())
    return found->second;
  CUJIT_ASSIGN_OR_RETURN(auto file, sources_.get_client_file(path, manifest_->record.client()));
  *manifest_->record.add_client() = client_listing_.Record(path, file->state);
  if (file->state.type == cache::PATH_TYPE_UNSPECIFIED) {
    return Rejection(absl::StrCat("the compiler asked for ", path,
                                  ", which the client refuses: ", file->refusal));
  }
  if (file->text != nullptr) {
    file_mentions_time_ |= file->text->MentionsTime();
    client_bytes_ += file->text->data().size();
  }
  if (client_bytes_ > sources_.limits.bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("with ", path, " the headers pass the limit of ", sources_.limits.bytes,
                     " bytes (cujitd --max-header-size)"));
  }
  return client_files_[path] = std::move(file);
}

worker::FileReply JobFiles::Reply(bool from_client, const cache::PathState& state,
                                  std::string data) {
  worker::FileReply reply;
  if (state.type == cache::PATH_TYPE_ABSENT) reply.set_error(ENOENT);
  if (state.type == cache::PATH_TYPE_UNREADABLE) reply.set_error(EACCES);
  reply.set_directory(state.type == cache::PATH_TYPE_DIRECTORY);
  reply.set_data(std::move(data));
  ++last_inode_;
  reply.set_inode(state.inode == 0
                      ? last_inode_
                      : inodes_.try_emplace({from_client, state.device, state.inode}, last_inode_)
                            .first->second);
  return reply;
}

absl::StatusOr<worker::FileReply> JobFiles::Resolve(const std::string& path) {
  // NVRTC always asks about the working directory, which needs no client to answer.
  if (path == "." || path == job_.working_directory()) {
    worker::FileReply reply;
    reply.set_directory(true);
    reply.set_inode(kWorkingDirectoryInode);
    return reply;
  }
  if (IsUnder(path, kAbsentFolder)) return Reply(/*from_client=*/false, {}, "");
  if (toolkit_files_.size() + client_files_.size() >= sources_.limits.count) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the compiler looks at more than the limit of ", sources_.limits.count,
                     " paths (cujitd --max-headers)"));
  }
  if (IsToolkitPath(path)) {
    // The kernel would take "link/.." to the folder above the link's target, outside the toolkit.
    std::filesystem::path plain;
    for (const std::filesystem::path& name : std::filesystem::path(path)) {
      if (name == "..") {
        CUJIT_ASSIGN_OR_RETURN(const toolkit::HeaderFile left,
                               FromToolkit(plain, /*want_data=*/false));
        if (left.state.type != cache::PATH_TYPE_DIRECTORY)
          return Reply(/*from_client=*/false, {}, "");
        plain = plain.parent_path();
      } else if (name != ".") {
        plain /= name;
      }
    }
    CUJIT_ASSIGN_OR_RETURN(toolkit::HeaderFile file, FromToolkit(plain, /*want_data=*/true));
    return Reply(/*from_client=*/false, file.state, std::move(file.data));
  }
  CUJIT_ASSIGN_OR_RETURN(
      const auto file,
      FromClient(std::string(absl::StripPrefix(path, absl::StrCat(kNeutralFolder, "/")))));
  if (file->state.type == cache::PATH_TYPE_DIRECTORY) {
    // It may be the working directory by another name.
    CUJIT_ASSIGN_OR_RETURN(const auto here, FromClient("."));
    inodes_[{true, here->state.device, here->state.inode}] = kWorkingDirectoryInode;
  }
  return Reply(/*from_client=*/true, file->state, file->text == nullptr ? "" : file->text->data());
}

absl::StatusOr<bool> JobFiles::Replay(const cache::Manifest& manifest) {
  for (const cache::PathRecord& row : manifest.record.toolkit())
    CUJIT_RETURN_IF_ERROR(FromToolkit(row.path(), /*want_data=*/false).status());
  for (const cache::PathRecord& row : manifest.record.client())
    CUJIT_RETURN_IF_ERROR(FromClient(row.path()).status());
  // No new file may pass for one that the header's maker saw.
  last_inode_ = uint64_t{1} << 30;
  return manifest_->record.SerializeAsString() == manifest.record.SerializeAsString();
}

bool JobFiles::MentionsTime() const {
  if (job_.backend() != v1::BACKEND_NVRTC) return false;
  const worker::JobInput& source = job_.inputs(0);
  std::string text = absl::StrCat(source.data(), "\n", absl::StrJoin(job_.flags(), "\n"), "\n",
                                  absl::StrJoin(source.name_expressions(), "\n"));
  for (const v1::Header& header : source.headers()) absl::StrAppend(&text, "\n", header.data());
  return file_mentions_time_ || formats::MentionsTime(text);
}

}  // namespace cujit::engine
