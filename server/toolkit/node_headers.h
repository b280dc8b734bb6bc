#ifndef CUJIT_SERVER_TOOLKIT_NODE_HEADERS_H_
#define CUJIT_SERVER_TOOLKIT_NODE_HEADERS_H_

#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "cache/manifest.h"
#include "server/toolkit/inventory.h"

namespace cujit::toolkit {

// What is at a path, with what the compiler needs of it.
struct HeaderFile {
  cache::PathState state;
  std::string data;
  bool mentions_time = false;
};

// The headers of toolkits and device libraries: the only files the daemon reads for a compile.
// Paths are virtual, and one that is under no mount is absent. Thread-safe.
class NodeHeaders {
 public:
  explicit NodeHeaders(PathWatch& watch) : watch_(watch) {}

  HeaderFile Read(std::span<const Mount> mounts, const std::string& path, bool want_data = true);

  // Whether the manifest's toolkit rows are true now. After the first time, and until something
  // changes, that is one system call; only then can it be answered without `may_wait`.
  absl::StatusOr<bool> Hold(std::span<const Mount> mounts, const cache::Manifest& manifest,
                            bool may_wait);

 private:
  struct Memo {
    FileStamp stamp;
    cache::Digest digest;
    bool mentions_time = false;
  };

  HeaderFile Look(const std::string& real_path, bool want_data);
  std::optional<Memo> Recall(const std::string& real_path, const FileStamp& stamp);

  PathWatch& watch_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Memo> memos_;
};

}  // namespace cujit::toolkit

#endif  // CUJIT_SERVER_TOOLKIT_NODE_HEADERS_H_
