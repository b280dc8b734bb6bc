#include "server/rpc/reactors.h"

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

namespace cujit::rpc {
namespace {

// A client that takes longer holds up a worker, and perhaps other clients.
constexpr std::chrono::seconds kAnswerLimit{20};

// A job may outlive the request whose files it reads, so it shares ownership of this reactor.
class FilesCall : public FilesReactor {
 public:
  FilesCall(engine::Engine& engine, Dispatcher& dispatcher)
      : engine_(engine), dispatcher_(dispatcher) {}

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
    if (!ok || !incoming_.has_compile()) {
      return End(absl::InvalidArgumentError("the first message must be `compile`"));
    }
    request_ = std::move(*incoming_.mutable_compile());
    dispatcher_.NoteActivity();
    engine::Call call{
        .may_wait = false,
        .stop = stop_.get_token(),
        .ask_client = [self = self_](const v1::FileQuery& query) { return self->Ask(query); }};
    if (request_.ByteSizeLong() <= kLargestRequestOnTheSpot) {
      absl::StatusOr<v1::CompileResponse> reply = engine_.Compile(request_, call);
      if (!IsWouldBlock(reply.status())) return End(std::move(reply));
    }
    call.may_wait = true;
    const absl::Status status =
        dispatcher_.Run([this, call] { End(engine_.Compile(request_, call)); });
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
    if (!changed_.wait_for(lock, kAnswerLimit,
                           [this] { return (!reading_ && !writing_) || ended_; })) {
      broken_ = true;
      return absl::DeadlineExceededError(
          "the client did not answer a question about its files in time");
    }
    if (ended_ || broken_) return absl::CancelledError("the client has gone");
    if (!incoming_.has_files())
      return absl::InvalidArgumentError("the answer to `query` must be `files`");
    return std::move(*incoming_.mutable_files());
  }

  void End(absl::StatusOr<v1::CompileResponse> reply) {
    std::unique_lock lock(mutex_);
    ended_ = true;
    changed_.notify_all();
    if (writing_ && reply.ok())
      reply = absl::DeadlineExceededError("the client has stopped reading");
    lock.unlock();
    if (!reply.ok()) return Finish(ToGrpc(reply.status()));
    *outgoing_.mutable_result() = *std::move(reply);
    StartWriteAndFinish(&outgoing_, {}, grpc::Status::OK);
  }

  engine::Engine& engine_;
  Dispatcher& dispatcher_;
  std::shared_ptr<FilesCall> self_;
  std::stop_source stop_;
  bool started_ = false;
  v1::CompileRequest request_;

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

FilesReactor* StartCompileWithFiles(engine::Engine& engine, Dispatcher& dispatcher) {
  const auto call = std::make_shared<FilesCall>(engine, dispatcher);
  call->Start(call);
  return call.get();
}

}  // namespace cujit::rpc
