#ifndef CUJIT_SERVER_ENGINE_JOB_FILES_H_
#define CUJIT_SERVER_ENGINE_JOB_FILES_H_

#include <span>

#include "server/engine/file_sessions.h"
#include "server/toolkit/node_headers.h"
#include "server/worker/protocol.pb.h"

namespace cujit::engine {

// How many paths one job may ask about, and how many bytes of the client's it may read.
struct HeaderLimits {
  uint32_t count = UINT32_MAX;
  uint64_t bytes = UINT64_MAX;
};

// Where a job's files come from.
struct FileSources {
  std::span<const toolkit::Mount> mounts;
  toolkit::NodeHeaders& node_headers;
  // `so_far` is what the client's files have been found to be, for a client that takes over.
  std::function<absl::StatusOr<std::shared_ptr<const ClientFile>>(const std::string& path,
                                                                  const cache::PathRecords& so_far)>
      get_client_file;
  HeaderLimits limits;
};

// The daemon's half of one job's virtual file system. It answers the worker from the node's headers
// or the client's files, and writes every answer into the manifest. For one thread.
class JobFiles {
 public:
  JobFiles(const worker::Job& job, const FileSources& sources) : job_(job), sources_(sources) {}

  absl::StatusOr<worker::FileReply> Resolve(const std::string& path);

  // Starts the manifest with the paths of a precompiled header's, which the compiler will not ask
  // about again. False if they are no longer as it has them.
  absl::StatusOr<bool> Replay(const cache::Manifest& manifest);

  // Whether the source, the flags or any file so far may expand __TIME__ and its like.
  bool MentionsTime() const;

  std::shared_ptr<const cache::Manifest> manifest() const { return manifest_; }

 private:
  static constexpr uint64_t kWorkingDirectoryInode = 1;

  bool IsToolkitPath(std::string_view path) const;
  absl::StatusOr<toolkit::HeaderFile> FromToolkit(const std::string& path, bool want_data);
  absl::StatusOr<std::shared_ptr<const ClientFile>> FromClient(const std::string& path);
  worker::FileReply Reply(bool from_client, const cache::PathState& state, std::string data);

  const worker::Job& job_;
  const FileSources& sources_;
  const std::shared_ptr<cache::Manifest> manifest_ = std::make_shared<cache::Manifest>();
  cache::PathListing toolkit_listing_;
  cache::PathListing client_listing_;
  absl::flat_hash_map<std::string, cache::PathState> toolkit_files_;
  absl::flat_hash_map<std::string, std::shared_ptr<const ClientFile>> client_files_;
  absl::flat_hash_map<std::tuple<bool, uint64_t, uint64_t>, uint64_t> inodes_;
  uint64_t last_inode_ = kWorkingDirectoryInode;
  uint64_t client_bytes_ = 0;
  bool file_mentions_time_ = false;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_JOB_FILES_H_
