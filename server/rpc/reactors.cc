#include "server/rpc/reactors.h"
#include "absl/hash/hash.h"

#include <grpcpp/server_context.h>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

namespace cujit::rpc {
namespace {

void PrepareToWait(const grpc::CallbackServerContext& context, engine::Call& call) {
  call.may_wait = true;
  // All connections to a unix socket have the same peer.
  const auto label = context.client_metadata().find("cujit-client");
  const std::string_view name = label == context.client_metadata().end()
                                    ? ""
                                    : std::string_view(label->second.data(), label->second.size());
  call.client = call.session.empty() ? absl::HashOf(call.peer.user, context.peer(), name)
                                     : absl::HashOf(call.session);
}

// A job may outlive the request whose files it reads, so it shares ownership of this reactor.
class FilesCall : public FilesReactor {
 public:
  FilesCall(const Desk& desk, const grpc::CallbackServerContext& context)
      : desk_(desk), context_(context) {}

  void Start(std::shared_ptr<FilesCall> self) {
    self_ = std::move(self);
    StartRead(&incoming_);
  }

 private:
  void OnReadDone(bool ok) override {
    if (!std::exchange(started_, true)) return Begin(ok);
    const std::lock_guard lock(mutex_);
    reading_ = false;
    broken_ |= !ok;
    changed_.notify_all();
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    writing_ = false;
    broken_ |= !ok;
    changed_.notify_all();
  }

  void OnCancel() override { stop_.request_stop(); }
  void OnDone() override { const std::shared_ptr<FilesCall> last = std::move(self_); }

  void Begin(bool ok) {
    if (ok) opening_ = std::move(incoming_);
    absl::StatusOr<engine::Call> call = desk_.Receive(context_, stop_.get_token());
    if (!call.ok()) return End(call.status());
    call->ask_client = [self = self_](const v1::FileQuery& query) { return self->Ask(query); };
    call->session = opening_.session();
    const size_t size = opening_.ByteSizeLong();
    if (size <= kLargestRequestOnTheSpot) {
      auto reply = desk_.engine.CompileWithFiles(opening_, *call);
      if (!IsWouldBlock(reply.status())) return End(std::move(reply));
    }
    PrepareToWait(context_, *call);
    const absl::Status status = desk_.dispatcher.Run(size, [this, call = *std::move(call)] {
      End(desk_.engine.CompileWithFiles(opening_, call));
    });
    if (!status.ok()) End(status);
  }

  absl::StatusOr<v1::FileAnswer> Ask(const v1::FileQuery& query) {
    std::unique_lock lock(mutex_);
    if (ended_ || broken_) return absl::CancelledError("the client has gone");
    *outgoing_.mutable_query() = query;
    reading_ = writing_ = true;
    // Under the lock, so that End cannot finish the call first. Neither runs a reaction inline.
    StartWrite(&outgoing_);
    StartRead(&incoming_);
    if (!changed_.wait_for(
            lock, absl::ToChronoMilliseconds(std::min(desk_.client_timeout, absl::Hours(24))),
            [this] { return (!reading_ && !writing_) || ended_; })) {
      broken_ = true;
      return absl::DeadlineExceededError(
          "the client did not answer a question about its files in time (cujitd --client-timeout)");
    }
    if (ended_ || broken_) return absl::CancelledError("the client has gone");
    if (!incoming_.has_files())
      return absl::InvalidArgumentError("the answer to `query` must be `files`");
    return std::move(*incoming_.mutable_files());
  }

  void End(absl::StatusOr<v1::CompileWithFilesResponse> reply) {
    std::unique_lock lock(mutex_);
    ended_ = true;
    changed_.notify_all();
    if (writing_ && reply.ok())
      reply = absl::DeadlineExceededError("the client has stopped reading");
    lock.unlock();
    if (!reply.ok()) return Finish(ToGrpc(reply.status()));
    outgoing_ = *std::move(reply);
    StartWriteAndFinish(&outgoing_, {}, grpc::Status::OK);
  }

  const Desk& desk_;
  const grpc::CallbackServerContext& context_;  // Only until the call ends.
  std::shared_ptr<FilesCall> self_;
  std::stop_source stop_;
  bool started_ = false;
  v1::CompileWithFilesRequest opening_;

  std::mutex mutex_;
  std::condition_variable changed_;
  v1::CompileWithFilesRequest incoming_;
  v1::CompileWithFilesResponse outgoing_;
  bool reading_ = false;
  bool writing_ = false;
  bool broken_ = false;
  bool ended_ = false;
};

}  // namespace

grpc::Status ToGrpc(const absl::Status& status) {
  // The message travels percent-encoded in a header, and clients drop headers over 8 KiB.
  constexpr size_t kLongestMessage = 2400;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kLongestMessage))};
}

absl::StatusOr<engine::Call> Desk::Receive(const grpc::CallbackServerContext& context,
                                           std::stop_token stop) const {
  CUJIT_ASSIGN_OR_RETURN(const engine::Peer peer, identify(context));
  dispatcher.NoteActivity();
  return engine::Call{.peer = peer, .may_wait = false, .stop = std::move(stop)};
}

void UnaryReactor::Serve(const Desk& desk, const grpc::CallbackServerContext& context, size_t size,
                         std::function<absl::Status(const engine::Call&)> answer) {
  absl::StatusOr<engine::Call> call = desk.Receive(context, stop_.get_token());
  absl::Status status = !call.ok()                        ? call.status()
                        : size > kLargestRequestOnTheSpot ? WouldBlock()
                                                          : answer(*call);
  if (IsWouldBlock(status)) {
    PrepareToWait(context, *call);
    status = desk.dispatcher.Run(size, [this, call = *std::move(call), answer = std::move(answer)] {
      Finish(ToGrpc(answer(call)));
    });
    if (status.ok()) return;
  }
  Finish(ToGrpc(status));
}

FilesReactor* StartCompileWithFiles(const Desk& desk, const grpc::CallbackServerContext& context) {
  const auto call = std::make_shared<FilesCall>(desk, context);
  call->Start(call);
  return call.get();
}

}  // namespace cujit::rpc
