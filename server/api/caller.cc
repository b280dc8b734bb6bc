#include "server/api/caller.h"

namespace cujit::api {

Caller::Caller(Daemon& daemon, const Call& call, bool verbatim, absl::Duration lease,
               absl::Duration patience, v1::Priority priority)
    : admission_(daemon.admission),
      uncounted_bytes_(call.uncounted_bytes),
      files_(call.files != nullptr
                 ? call.files
                 : std::make_shared<files::ClientFiles>(
                       call.conversation,
                       files::FileSessions::Name{call.peer.user, call.session, verbatim},
                       daemon.sessions)),
      executor_(*files_, [this](uint64_t bytes) { return AdmitOutcome(bytes); }),
      requester_{.user = call.peer.user,
                 .uid = call.peer.uid,
                 .client = call.client,
                 .priority = priority == v1::PRIORITY_UNSPECIFIED ? v1::PRIORITY_NORMAL : priority,
                 .stop = call.stop,
                 .files = files_,
                 .lease = lease,
                 .patience = patience,
                 .admit = [this] { return Admit(); }} {
  if (call.conversation != nullptr && !call.peer.user.empty() && lease > absl::ZeroDuration())
    requester_.executor = &executor_;
}

absl::Status Caller::AdmitOutcome(uint64_t bytes) {
  // It is held a second time, in the reply.
  CUJIT_ASSIGN_OR_RETURN(outcome_ticket_, admission_.Admit(0, 2 * bytes));
  return absl::OkStatus();
}

absl::Status Caller::Admit() {
  if (ticket_ != nullptr) return absl::OkStatus();
  // The key of a small request holds a copy of its inputs.
  CUJIT_ASSIGN_OR_RETURN(ticket_, admission_.Admit(1, 2 * uncounted_bytes_));
  return absl::OkStatus();
}

}  // namespace cujit::api
