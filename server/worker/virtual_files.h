#ifndef CUJIT_SERVER_WORKER_VIRTUAL_FILES_H_
#define CUJIT_SERVER_WORKER_VIRTUAL_FILES_H_

#include <sys/stat.h>
#include <functional>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "server/worker/protocol.pb.h"

namespace cujit::worker {

// The file system that vendor libraries see while this object lives. The worker defines the C
// library's stat, fopen, open, access and getcwd itself, and they answer from here: every path is
// put to the daemon, once; nothing can be written; and every time is 0. One at a time.
class VirtualFiles {
 public:
  using Ask = std::function<FileReply(const std::string& path)>;

  // `pch` is the file at kPchPath, or -1.
  VirtualFiles(const Job& job, int pch, Ask ask);
  ~VirtualFiles();

  // Null if the real file system should answer.
  const FileReply* Find(const char* path, bool for_content);
  // For the two files that precompiled headers need, which may be written: whether `path` is one,
  // its status, and a new descriptor.
  bool IsPchFile(std::string_view path) const;
  int StatPchFile(std::string_view path, struct stat* info) const;
  int OpenPchFile(std::string_view path);

  const std::string& working_directory() const { return working_directory_; }

 private:
  const Job& job_;
  std::string working_directory_;
  const int pch_;
  bool pch_exists_;
  const Ask ask_;
  std::mutex mutex_;  // Split compilation has threads.
  absl::node_hash_map<std::string, FileReply> known_;
  // Names that NVRTC stats though it has their text in memory. Not asking keeps them out of the
  // manifest, so a result does not depend on whether the source is also a file.
  absl::flat_hash_set<std::string> in_memory_;
  FileReply absent_;
};

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_VIRTUAL_FILES_H_
