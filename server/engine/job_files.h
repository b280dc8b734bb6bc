#ifndef CUJIT_SERVER_ENGINE_JOB_FILES_H_
#define CUJIT_SERVER_ENGINE_JOB_FILES_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/engine/job.h"

namespace cujit::engine {

// How many paths one job may look at, and how many bytes of the client's it may read.
struct FileLimits {
  uint32_t count = UINT32_MAX;
  uint64_t bytes = UINT64_MAX;
};

// The files as one job sees them. It answers each path from the node's headers or the client's
// files, and writes every answer into the manifest. If the job's provider fails, another waiter
// whose files agree so far takes over. For the thread that runs the job.
class JobFiles {
 public:
  JobFiles(Job& job, FileLimits limits) : job_(job), limits_(limits) {}

  Job& job() { return job_; }

  // Whether the path is one of the node's headers, and not the client's to answer for.
  bool IsNodePath(std::string_view path) const;

  // A Rejection for a path that the client refuses to show.
  absl::StatusOr<std::shared_ptr<const File>> Read(const std::string& path);

  // For a file of the client's that the tool has read by itself.
  absl::Status Record(const std::string& path, std::shared_ptr<const File> file);

  // Forgets all that has been read, for another attempt, and starts the manifest with the rows of
  // `known`: files that the tool depends on without reading them again. False, with nothing
  // recorded, if they are no longer as it has them.
  absl::StatusOr<bool> Restart(const cache::Manifest* known = nullptr);

  // Whether a file that has been read may expand __TIME__ or its like.
  bool MentionsTime() const;

  // Whether an error came from having no client left to ask.
  bool abandoned() const { return abandoned_; }

  std::shared_ptr<const cache::Manifest> Manifest() const;

 private:
  // What has been found of one source's files.
  struct Seen {
    cache::PathListing listing;
    // A file whose row came from Restart is null until it is read.
    absl::flat_hash_map<std::string, std::pair<cache::PathState, std::shared_ptr<const File>>>
        files;
  };

  absl::StatusOr<std::shared_ptr<const File>> FromNode(const std::string& path);
  absl::StatusOr<std::shared_ptr<const File>> FromNodeWithoutDots(const std::string& path);
  // Whether there is room for the path, which needs none if it has been seen.
  absl::Status CheckCount(const Seen& seen, const std::string& path) const;
  template <typename Question>
  auto AskClient(const Question& question);

  Job& job_;
  const FileLimits limits_;
  Seen node_;
  cache::PathRecords node_rows_;
  Seen client_;  // Its rows are in the job, where waiters can compare them with their own files.
  uint64_t client_bytes_ = 0;
  bool abandoned_ = false;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_JOB_FILES_H_
