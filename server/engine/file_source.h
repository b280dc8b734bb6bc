#ifndef CUJIT_SERVER_ENGINE_FILE_SOURCE_H_
#define CUJIT_SERVER_ENGINE_FILE_SOURCE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cache/manifest.h"

namespace cujit::engine {

// The bytes of a regular file. Thread-safe.
class FileText {
 public:
  explicit FileText(std::string data) : data_(std::move(data)), digest_(cache::Digest::Of(data_)) {}
  // For a file of which both have been worked out before.
  FileText(std::string data, const cache::Digest& digest, bool mentions_time)
      : data_(std::move(data)), digest_(digest), mentions_time_(mentions_time) {}

  const std::string& data() const { return data_; }
  const cache::Digest& digest() const { return digest_; }
  // Whether it may expand __TIME__ or its like. Worked out when first asked, which a hit never
  // does.
  bool MentionsTime() const;

 private:
  const std::string data_;
  const cache::Digest digest_;
  mutable std::once_flag scanned_;
  mutable std::optional<bool> mentions_time_;
};

// What is at a path.
struct File {
  // A path that its source refuses to show has PATH_TYPE_UNSPECIFIED, and the reason in `refusal`.
  cache::PathState state;
  // Null but for a regular file.
  std::shared_ptr<const FileText> text;
  std::string refusal;
};

// The files that an action may read. There are two sources, the client's files and the headers of
// the node's toolkits, and a manifest has a list of rows for each. Thread-safe.
class FileSource {
 public:
  virtual ~FileSource() = default;

  // Whether the path is this source's to answer for. Asked only of the node's.
  virtual bool Covers(std::string_view /*path*/) const { return true; }

  virtual absl::StatusOr<std::shared_ptr<const File>> Read(const std::string& path) = 0;

  // What is now at the path of each row, found out in one round trip at most. Once a source has
  // failed to answer, this gives that error even for no rows.
  virtual absl::StatusOr<std::vector<cache::PathState>> StatesOf(
      const cache::PathRecords& rows) = 0;

  // Whether this source's rows of the manifest are true now.
  virtual absl::StatusOr<bool> Holds(const cache::Manifest& manifest) = 0;

  // The same, from memory alone. It never waits, and is false when it cannot tell.
  virtual bool IsKnownToHold(const cache::Manifest& manifest) = 0;
};

// The index of the first row that is not true of the source's files.
absl::StatusOr<std::optional<int>> FirstDifference(const cache::PathRecords& rows,
                                                   FileSource& files);

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_FILE_SOURCE_H_
