#ifndef CUJIT_SERVER_FILES_NODE_FILES_H_
#define CUJIT_SERVER_FILES_NODE_FILES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "server/engine/file_source.h"
#include "server/toolkit/inventory.h"

namespace cujit::files {

// Reads the node's files, and remembers their digests for as long as they stay the same.
// Thread-safe.
class DigestMemo {
 public:
  // Without `want_text` it reads only a file that it does not know. A fault that may pass, such as
  // a lack of descriptors, is an error and no state of the file.
  absl::StatusOr<engine::File> Look(const std::string& real_path, bool want_text);

 private:
  struct Known {
    FileStamp stamp;
    cache::Digest digest;
    bool mentions_time = false;
  };

  std::optional<Known> Recall(const std::string& real_path, const FileStamp& stamp);

  SharedMutex mutex_;
  absl::flat_hash_map<std::string, Known> known_ ABSL_GUARDED_BY(mutex_);
};

// The headers of toolkits and device libraries, as one task sees them. They are the only files that
// the daemon reads for a compile. Its paths are virtual: those of the mounts. Thread-safe.
class NodeFiles : public engine::FileSource {
 public:
  NodeFiles(std::vector<toolkit::Mount> mounts, DigestMemo& memo, toolkit::PathWatch& watch)
      : mounts_(std::move(mounts)), memo_(memo), watch_(watch) {}

  bool Covers(std::string_view path) const override;
  absl::StatusOr<std::shared_ptr<const engine::File>> Read(const std::string& path) override;
  absl::StatusOr<std::vector<cache::PathState>> StatesOf(const cache::PathRecords& rows) override;
  // After the first time, and until something changes, these take one system call.
  absl::StatusOr<bool> Holds(const cache::Manifest& manifest) override;
  bool IsKnownToHold(const cache::Manifest& manifest) override;

 private:
  // Empty if it is under no mount.
  std::string RealPath(std::string_view path) const;
  // Stands for these mounts as they are now.
  uint64_t Mark() const;

  const std::vector<toolkit::Mount> mounts_;
  DigestMemo& memo_;
  toolkit::PathWatch& watch_;
};

}  // namespace cujit::files

#endif  // CUJIT_SERVER_FILES_NODE_FILES_H_
