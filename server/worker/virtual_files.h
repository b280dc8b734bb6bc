#ifndef CUJIT_SERVER_WORKER_VIRTUAL_FILES_H_
#define CUJIT_SERVER_WORKER_VIRTUAL_FILES_H_

#include <sys/types.h>

#include <atomic>
#include <cerrno>
#include <functional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "base/mutex.h"
#include "server/worker/backend.h"

namespace cujit::worker {

// The file system that vendor libraries see while this object lives. The worker defines the C
// library's stat, fopen, open, access and getcwd itself (libc_hooks.cc), and they answer from here:
// every path is asked about, once; nothing can be written; and every time is 0. Thread-safe, since
// split compilation has threads. There is one at a time.
class VirtualFiles {
 public:
  // While it runs, its thread sees the real file system.
  using Ask = std::function<FileReply(const std::string& path)>;

  // What is at a path.
  struct Node {
    // An errno, or 0.
    int error = 0;
    bool directory = false;
    // Equal for two names of one file.
    uint64_t inode = 0;
    std::string data;
  };
  using Nodes = absl::node_hash_map<std::string, Node>;

  // `attachment` is the file at kAttachmentPath, or -1.
  VirtualFiles(const Job& job, FileRules rules, int attachment, Ask ask);
  ~VirtualFiles();

  // Null if the real system should answer this thread.
  static VirtualFiles* Active();

  // Null if the real file system should answer.
  const Node* Find(std::string_view path, bool for_content);

  // For the attachment and the scratch files, which may be written: whether `path` is one, a
  // descriptor to stat (or -1 if it is absent), and a new descriptor.
  bool IsWritable(std::string_view path) const;
  int ExistingWritable(std::string_view path) const;
  int OpenWritable(std::string_view path);

  // For getcwd.
  const std::string& TellWorkingDirectory() {
    asked_for_folder_ = true;
    return working_directory_;
  }
  // For a call that would change the file system. Gives its errno.
  int RefuseWrite() {
    tried_to_write_ = true;
    return EROFS;
  }
  bool asked_for_folder() const { return asked_for_folder_; }
  bool tried_to_write() const { return tried_to_write_; }
  // Every path that has been asked about, with what is there.
  Nodes Known();

  // The job's own process ID, or 0 if it has the real one.
  pid_t pid() const { return pid_; }

 private:
  Node LookUp(std::string path) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  FileReply AskOutside(const std::string& path) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string& named_directory_;
  const FileRules rules_;
  std::string working_directory_;
  const pid_t pid_;
  const int attachment_;
  std::atomic<bool> attachment_exists_;
  std::atomic<bool> asked_for_folder_ = false;
  std::atomic<bool> tried_to_write_ = false;
  const Ask ask_;

  Mutex mutex_;
  Nodes known_ ABSL_GUARDED_BY(mutex_);
  // By whether a file is the node's, its device and its real inode.
  absl::flat_hash_map<std::tuple<bool, uint64_t, uint64_t>, uint64_t> inodes_
      ABSL_GUARDED_BY(mutex_);
  uint64_t last_inode_ ABSL_GUARDED_BY(mutex_);
  bool asked_about_here_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_VIRTUAL_FILES_H_
