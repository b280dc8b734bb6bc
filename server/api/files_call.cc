#include "server/api/files_call.h"

#include "server/api/look_up.h"

namespace cujit::api {

FilesCall::FilesCall(Daemon& daemon, std::shared_ptr<v1::CompileWithFilesRequest> opening,
                     Call call)
    : daemon_(daemon), opening_(std::move(opening)) {
  call.session = opening_->session();
  call.lease_seconds = opening_->lease_seconds();
  if (opening_->has_compile() || opening_->has_explain()) {
    const v1::CompileRequest& request =
        opening_->has_compile() ? opening_->compile() : opening_->explain();
    compilation_.emplace(daemon, std::shared_ptr<const v1::CompileRequest>(opening_, &request),
                         std::move(call));
  } else {
    call_ = std::move(call);
  }
}

bool FilesCall::TryMemory() { return opening_->has_compile() && compilation_->TryMemory(); }

absl::StatusOr<v1::CompileWithFilesResponse> FilesCall::Run() {
  if (!(opening_->lease_seconds() >= 0))
    return absl::InvalidArgumentError("lease_seconds cannot be negative");
  v1::CompileWithFilesResponse last;
  if (opening_->has_compile()) {
    CUJIT_ASSIGN_OR_RETURN(*last.mutable_result(), compilation_->Run());
  } else if (opening_->has_explain()) {
    CUJIT_ASSIGN_OR_RETURN(*last.mutable_explanation(), compilation_->Explain());
  } else if (opening_->has_look_up()) {
    CUJIT_ASSIGN_OR_RETURN(*last.mutable_looked_up(), LookUp(daemon_, *opening_->mutable_look_up(),
                                                             opening_->description(), *call_));
  } else {
    return absl::InvalidArgumentError(
        "the first message must be `compile`, `explain` or `look_up`");
  }
  return last;
}

}  // namespace cujit::api
