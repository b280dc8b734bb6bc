#ifndef CUJIT_SERVER_ENGINE_CLIENT_FILES_H_
#define CUJIT_SERVER_ENGINE_CLIENT_FILES_H_

#include <span>

#include "server/engine/counters.h"
#include "server/engine/file_sessions.h"

namespace cujit::engine {

// The client's files as one request sees them: each path is asked about once, so what is checked
// is what is compiled. Thread-safe.
class ClientFiles {
 public:
  // If the call shows no files, every path is absent. Unless `verbatim`, text is cleaned as an
  // input's is.
  ClientFiles(const Call& call, bool verbatim, FileSessions& sessions, Counters& counters);

  absl::StatusOr<std::shared_ptr<const ClientFile>> Get(const std::string& path);

  // Whether these rows are true for this client. At most one round trip.
  absl::StatusOr<bool> Hold(const cache::PathRecords& rows);

  // The same for a manifest's client rows, and quicker from its second time in a session.
  absl::StatusOr<bool> Hold(const cache::Manifest& manifest);

  bool connected() const { return call_.ask_client != nullptr; }

 private:
  absl::StatusOr<std::shared_ptr<const ClientFile>> Convert(std::string path,
                                                            v1::File& answer) const;
  // These need `mutex_`.
  FileSession* Session();
  absl::Status Fetch(std::span<const std::string_view> paths);
  absl::Status Take(absl::StatusOr<v1::FileAnswer> given, const v1::FileQuery& query,
                    std::span<const std::shared_ptr<const ClientFile>> known);
  bool Reprove(const cache::Manifest& manifest);
  void KeepProof(const cache::Manifest& manifest);

  const Call call_;
  const bool verbatim_;
  FileSessions& sessions_;
  Counters& counters_;

  std::mutex mutex_;
  absl::Status failure_;  // Once a question fails, all later ones do.
  std::shared_ptr<FileSession> session_;
  ClientFileMap files_;
  int single_questions_ = 0;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_CLIENT_FILES_H_
