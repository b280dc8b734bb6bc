#ifndef CUJIT_SERVER_API_FILES_CALL_H_
#define CUJIT_SERVER_API_FILES_CALL_H_

#include <optional>

#include "server/api/compilation.h"

namespace cujit::api {

// One CompileWithFiles call, from its first message to its last. For one thread at a time.
class FilesCall {
 public:
  // It fills in the call's fields that come from `opening`.
  FilesCall(Daemon& daemon, std::shared_ptr<v1::CompileWithFilesRequest> opening, Call call);

  // As in Compilation.
  bool TryMemory();
  absl::StatusOr<v1::CompileWithFilesResponse> Run();

 private:
  Daemon& daemon_;
  const std::shared_ptr<v1::CompileWithFilesRequest> opening_;
  // One of these two is set, for `look_up` or else for `compile` and `explain`.
  std::optional<Call> call_;
  std::optional<Compilation> compilation_;
};

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_FILES_CALL_H_
