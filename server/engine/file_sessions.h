#ifndef CUJIT_SERVER_ENGINE_FILE_SESSIONS_H_
#define CUJIT_SERVER_ENGINE_FILE_SESSIONS_H_

#include "absl/time/time.h"
#include "cache/manifest.h"
#include "server/engine/call.h"
#include "server/engine/header_texts.h"

namespace cujit::engine {

// What a client has said is at a path.
struct ClientFile {
  std::string path;
  // A refused path has PATH_TYPE_UNSPECIFIED.
  cache::PathState state;
  // Null but for a regular file.
  std::shared_ptr<const HeaderText> text;
  uint64_t stamp = 0;
  std::string refusal;
};

// Each key views its file's path.
using ClientFileMap = absl::flat_hash_map<std::string_view, std::shared_ptr<const ClientFile>>;

// A question that, if nothing has changed, shows that a manifest holds.
struct Proof {
  // Tells that it is still the manifest at that address.
  std::weak_ptr<const cache::Manifest> manifest;
  v1::FileQuery query;
  std::vector<std::shared_ptr<const ClientFile>> known;
};

// One client's earlier answers. They are only ever used to ask it whether they still hold.
struct FileSession {
  std::mutex mutex;
  ClientFileMap files;
  absl::flat_hash_map<const cache::Manifest*, std::shared_ptr<const Proof>> proofs;
  // The paths in `files` and in `proofs`.
  std::atomic<size_t> size = 0;
  std::atomic<size_t> proven = 0;
};

// The sessions of all clients, within a budget of memory. Thread-safe.
class FileSessions {
 public:
  // Null if the call has none. `verbatim` keeps cleaned and uncleaned text apart.
  std::shared_ptr<FileSession> Find(const Call& call, bool verbatim);

  // Forgets the sessions that have idled, and the oldest while over the budget.
  void Trim();

  HeaderTexts& texts() { return texts_; }

 private:
  struct Slot {
    std::shared_ptr<FileSession> session = std::make_shared<FileSession>();
    absl::Time used;
  };

  HeaderTexts texts_;
  std::mutex mutex_;
  absl::flat_hash_map<std::tuple<std::optional<uint32_t>, bool, std::string>, Slot> slots_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_FILE_SESSIONS_H_
