#ifndef CUJIT_SERVER_FILES_FILE_SESSIONS_H_
#define CUJIT_SERVER_FILES_FILE_SESSIONS_H_

#include "absl/time/time.h"
#include "base/counter.h"
#include "cujit/v1/files.pb.h"
#include "server/files/text_pool.h"

namespace cujit::files {

// What a client has said is at a path.
struct ClientFile : engine::File {
  std::string path;
  // See v1::File.
  uint64_t stamp = 0;
};

// Each key views its file's path.
using ClientFileMap = absl::flat_hash_map<std::string_view, std::shared_ptr<const ClientFile>>;

// A question that, if nothing has changed, shows that a manifest holds.
struct Proof {
  // Tells that it is still the manifest at that address.
  std::weak_ptr<const cache::Manifest> manifest;
  v1::CompileWithFilesResponse question;
  std::vector<std::shared_ptr<const ClientFile>> known;
};

// One client's earlier answers. They are only ever used to ask it whether they still hold.
struct FileSession {
  SharedMutex mutex;
  ClientFileMap files ABSL_GUARDED_BY(mutex);
  absl::flat_hash_map<const cache::Manifest*, std::shared_ptr<const Proof>> proofs
      ABSL_GUARDED_BY(mutex);
  // How many paths are in `files`, and in `proofs`.
  std::atomic<size_t> size = 0;
  std::atomic<size_t> proven = 0;
};

// The sessions of all clients, within a budget of memory. Thread-safe.
class FileSessions {
 public:
  struct Name {
    std::string user;
    // The client's own, from its first message.
    std::string token;
    // Keeps text that is taken as it is apart from text that is cleaned.
    bool verbatim = false;
  };

  // Null if the client has none.
  std::shared_ptr<FileSession> Find(const Name& name);

  // Forgets the sessions that have idled, and the oldest while over the budget.
  void Trim();

  TextPool& texts() { return texts_; }
  // How much of their files clients have sent.
  Counter& bytes_received() { return bytes_received_; }

 private:
  struct Slot {
    std::shared_ptr<FileSession> session = std::make_shared<FileSession>();
    absl::Time used;
  };

  TextPool texts_;
  Counter bytes_received_;
  Mutex mutex_;
  absl::flat_hash_map<std::tuple<std::string, std::string, bool>, Slot> slots_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace cujit::files

#endif  // CUJIT_SERVER_FILES_FILE_SESSIONS_H_
