#ifndef CUJIT_SERVER_ENGINE_JOB_FILES_H_
#define CUJIT_SERVER_ENGINE_JOB_FILES_H_

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "server/engine/client_files.h"
#include "server/worker/protocol.pb.h"

namespace cujit::engine {

// The daemon's half of one job's virtual file system. It answers the worker from the node's headers
// or the client's files, and writes every answer into the manifest. For one thread.
class JobFiles {
 public:
  // `so_far` is what the client's files have been found to be, for a client that takes over.
  using GetClientFile = std::function<absl::StatusOr<std::shared_ptr<const ClientFiles::File>>(
      const std::string& path, const cache::PathRecords& so_far)>;

  JobFiles(const worker::Job& job, std::span<const toolkit::Mount> mounts,
           toolkit::NodeHeaders& node_headers, GetClientFile get_client_file);

  absl::StatusOr<worker::FileReply> Resolve(const std::string& path);

  // Whether the source, the flags or any file so far may expand __TIME__ and its like.
  bool MentionsTime() const;
  std::shared_ptr<const cache::Manifest> manifest() const { return manifest_; }

 private:
  absl::StatusOr<std::shared_ptr<const ClientFiles::File>> FromClient(const std::string& path);
  worker::FileReply Reply(bool from_client, const cache::PathState& state, std::string data);

  const worker::Job& job_;
  const std::span<const toolkit::Mount> mounts_;
  toolkit::NodeHeaders& node_headers_;
  const GetClientFile get_client_file_;

  const std::shared_ptr<cache::Manifest> manifest_ = std::make_shared<cache::Manifest>();
  cache::PathListing toolkit_listing_;
  cache::PathListing client_listing_;
  absl::flat_hash_map<std::string, std::shared_ptr<const ClientFiles::File>> client_files_;
  absl::flat_hash_map<std::tuple<bool, uint64_t, uint64_t>, uint64_t> inodes_;
  uint64_t last_inode_;
  bool file_mentions_time_ = false;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_JOB_FILES_H_
