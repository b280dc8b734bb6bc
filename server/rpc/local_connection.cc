#include "server/rpc/local_connection.h"

#include <sys/socket.h>

#include "absl/hash/hash.h"
#include "base/status.h"
#include "proto/failure.h"
#include "proto/framing.h"

namespace cujit::rpc {
namespace {

using engine::Engine;

}  // namespace

LocalConnection::LocalConnection(Visitor visitor, Engine& engine, Dispatcher& dispatcher,
                                 const DoorLimits& limits)
    : visitor_(std::move(visitor)),
      engine_(engine),
      dispatcher_(dispatcher),
      limits_(limits),
      frames_(visitor_.socket.get()) {
  if (limits.client_timeout != absl::InfiniteDuration())
    frames_.SetPatience(std::max<int64_t>(1, absl::ToInt64Milliseconds(limits.client_timeout)));
}

absl::Status LocalConnection::Dispatch(const v1::LocalRequest& request, const engine::Call& call,
                                       v1::LocalResponse& response) {
#define CUJIT_FORWARD(Name, field)                                                            \
  case v1::LocalRequest::k##Name: {                                                           \
    CUJIT_ASSIGN_OR_RETURN(*response.mutable_##field(), engine_.Name(request.field(), call)); \
    return absl::OkStatus();                                                                  \
  }
  switch (request.method_case()) {
    CUJIT_FORWARD(CompileWithFiles, compile_with_files)
    CUJIT_FORWARD(Compile, compile)
    CUJIT_FORWARD(Explain, explain)
    CUJIT_FORWARD(GetArtifact, get_artifact)
    CUJIT_FORWARD(GetCapabilities, get_capabilities)
    CUJIT_FORWARD(DescribeNvrtc, describe_nvrtc)
    CUJIT_FORWARD(CanLink, can_link)
    CUJIT_FORWARD(FindLibrary, find_library)
    CUJIT_FORWARD(Inspect, inspect)
    CUJIT_FORWARD(GetStats, get_stats)
    CUJIT_FORWARD(ReportFallbacks, report_fallbacks)
    CUJIT_FORWARD(Clear, clear)
    CUJIT_FORWARD(Stop, stop)
    case v1::LocalRequest::METHOD_NOT_SET:
      break;
  }
  return absl::UnimplementedError("the request names no method that this daemon has");
}

absl::Status LocalConnection::Receive(v1::LocalRequest& request) {
  const absl::Status status = ReceiveMessage(frames_, request, limits_.max_message_bytes);
  out_of_step_ |= absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
  return absl::IsDataLoss(status) ? absl::InvalidArgumentError(status.message()) : status;
}

absl::StatusOr<v1::FileAnswer> LocalConnection::Ask(uint64_t call_number,
                                                    const v1::FileQuery& query) {
  const std::lock_guard lock(mutex_);
  if (call_number != call_number_ || out_of_step_)
    return absl::CancelledError("the client has gone");
  // The query is only lent: copying it would take as long as sending it.
  v1::LocalResponse question;
  question.mutable_compile_with_files()->unsafe_arena_set_allocated_query(
      const_cast<v1::FileQuery*>(&query));
  absl::Status status = SendMessage(frames_, question);
  question.mutable_compile_with_files()->unsafe_arena_release_query();
  out_of_step_ = !status.ok();

  v1::LocalRequest answer;
  if (status.ok()) status = Receive(answer);
  if (absl::IsDeadlineExceeded(status))
    return absl::DeadlineExceededError(
        "the client did not answer a question about its files in time (cujitd --client-timeout)");
  if (absl::IsUnavailable(status)) return absl::CancelledError("the client has gone");
  if (!status.ok()) return status;
  if (!answer.compile_with_files().has_files())
    return absl::InvalidArgumentError("the answer to `query` must be `files`");
  return std::move(*answer.mutable_compile_with_files()->mutable_files());
}

absl::Status LocalConnection::Answer(size_t size, v1::LocalResponse& response) {
  absl::StatusOr<Dispatcher::Admission> admission = nullptr;
  if (size > kLargestRequestOnTheSpot && size <= limits_.max_message_bytes)
    admission = dispatcher_.Admit(size);
  if (!admission.ok()) {
    out_of_step_ = frames_.Skip() != FrameSocket::kOk;
    return admission.status();
  }
  v1::LocalRequest request;
  CUJIT_RETURN_IF_ERROR(Receive(request));
  dispatcher_.NoteActivity();

  engine::Call call{.peer = visitor_.peer,
                    .client = static_cast<uint64_t>(visitor_.pid),
                    .may_wait = false,
                    .stop = stop_.get_token()};
  if (request.has_compile_with_files()) {
    call.ask_client = [self = shared_from_this(), number = call_number_](
                          const v1::FileQuery& query) { return self->Ask(number, query); };
    call.session = request.compile_with_files().session();
    if (!call.session.empty()) call.client = absl::HashOf(call.session);
  }
  if (*admission == nullptr) {
    if (absl::Status status = Dispatch(request, call, response); !IsWouldBlock(status))
      return status;
    CUJIT_ASSIGN_OR_RETURN(admission, dispatcher_.Admit(size));
  }
  {
    const std::lock_guard lock(mutex_);
    waiting_ = true;
  }
  call.may_wait = true;
  return Dispatch(request, call, response);
}

bool LocalConnection::Finish(const absl::Status& status, const v1::LocalResponse& response) {
  const std::lock_guard lock(mutex_);
  ++call_number_;
  waiting_ = false;
  absl::Status sent = status.ok() ? SendMessage(frames_, response, limits_.max_message_bytes)
                                  : SendMessage(frames_, FailureOf(status));
  if (absl::IsResourceExhausted(sent)) sent = SendMessage(frames_, FailureOf(sent));
  return sent.ok() && !out_of_step_;
}

void LocalConnection::Serve() {
  for (bool open = true; open;) {
    size_t size = 0;
    const FrameSocket::Result result = frames_.AwaitFrame(size);
    if (result == FrameSocket::kSilent) continue;
    if (result != FrameSocket::kOk) break;
    in_call_ = true;
    v1::LocalResponse response;
    const absl::Status status = Answer(size, response);
    open = Finish(status, response);
    in_call_ = false;
  }
  Close(/*even_in_a_call=*/true);
}

void LocalConnection::Refuse(const absl::Status& status) { Finish(status, {}); }

void LocalConnection::Pulse() {
  // Whoever has the lock is talking to the client already.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock.owns_lock() && waiting_ && !frames_.Pulse(/*send=*/!out_of_step_)) stop_.request_stop();
}

void LocalConnection::Close(bool even_in_a_call) {
  if (in_call_ && !even_in_a_call) return;
  shutdown(visitor_.socket.get(), SHUT_RDWR);
  stop_.request_stop();
}

}  // namespace cujit::rpc
