#ifndef CUJIT_SERVER_ENGINE_CLIENT_FILES_H_
#define CUJIT_SERVER_ENGINE_CLIENT_FILES_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cujit/v1/compile.pb.h"
#include "server/toolkit/node_headers.h"

namespace cujit::engine {

// Puts a question to the client and waits. Called from any thread, one call at a time. It must
// fail, not hang, once the client has gone.
using AskClient = std::function<absl::StatusOr<v1::FileAnswer>(const v1::FileQuery&)>;

// The client's files as one request sees them: each path is asked about once, so what is checked
// is what is compiled. Thread-safe.
class ClientFiles {
 public:
  struct File {
    // The data is cleaned as an input's is. A refused path has PATH_TYPE_UNSPECIFIED.
    toolkit::HeaderFile header;
    std::string refusal;
  };

  // With no `ask`, every path is absent.
  explicit ClientFiles(AskClient ask) : ask_(std::move(ask)) {}

  absl::StatusOr<std::shared_ptr<const File>> Get(const std::string& path);

  // Whether these rows are true for this client. At most one round trip.
  absl::StatusOr<bool> Hold(const cache::PathRecords& rows);

  bool connected() const { return ask_ != nullptr; }

 private:
  absl::Status Fetch(const v1::FileQuery& query);

  const AskClient ask_;
  std::mutex mutex_;
  absl::Status failure_;  // Once a question fails, all later ones do.
  absl::flat_hash_map<std::string, std::shared_ptr<const File>> files_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_CLIENT_FILES_H_
