#include "server/engine/job_files.h"

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "server/formats/text.h"
#include "server/plan/plan.h"

namespace cujit::engine {
namespace {

constexpr uint64_t kWorkingDirectoryInode = 1;

}  // namespace

JobFiles::JobFiles(const worker::Job& job, std::span<const toolkit::Mount> mounts,
                   toolkit::NodeHeaders& node_headers, GetClientFile get_client_file)
    : job_(job),
      mounts_(mounts),
      node_headers_(node_headers),
      get_client_file_(std::move(get_client_file)),
      last_inode_(kWorkingDirectoryInode) {}

absl::StatusOr<std::shared_ptr<const ClientFiles::File>> JobFiles::FromClient(
    const std::string& path) {
  if (const auto found = client_files_.find(path); found != client_files_.end())
    return found->second;
  CUJIT_ASSIGN_OR_RETURN(auto file, get_client_file_(path, manifest_->record.client()));
  *manifest_->record.add_client() = client_listing_.Record(path, file->header.state);
  if (file->header.state.type == cache::PATH_TYPE_UNSPECIFIED) {
    return Rejection(absl::StrCat("the compiler asked for ", path,
                                  ", which the client refuses: ", file->refusal));
  }
  file_mentions_time_ |= formats::MentionsTime(file->header.data);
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

  std::string_view client_path = path;
  const bool under_neutral =
      absl::ConsumePrefix(&client_path, absl::StrCat(plan::kNeutralFolder, "/"));
  if (!under_neutral && path.starts_with(toolkit::kReservedFolder)) {
    toolkit::HeaderFile file = node_headers_.Read(mounts_, path);
    *manifest_->record.add_toolkit() = toolkit_listing_.Record(path, file.state);
    file_mentions_time_ |= file.mentions_time;
    return Reply(/*from_client=*/false, file.state, std::move(file.data));
  }

  CUJIT_ASSIGN_OR_RETURN(const auto file, FromClient(std::string(client_path)));
  if (file->header.state.type == cache::PATH_TYPE_DIRECTORY) {
    // It may be the working directory by another name.
    CUJIT_ASSIGN_OR_RETURN(const auto here, FromClient("."));
    inodes_[{true, here->header.state.device, here->header.state.inode}] = kWorkingDirectoryInode;
  }
  return Reply(/*from_client=*/true, file->header.state, file->header.data);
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
