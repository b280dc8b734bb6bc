#ifndef CUJIT_SERVER_RPC_STREAM_REACTOR_H_
#define CUJIT_SERVER_RPC_STREAM_REACTOR_H_

#include <memory>
#include <stop_token>
#include <utility>

#include "server/api/stream.h"
#include "server/rpc/client_limits.h"
#include "server/rpc/endpoint.h"

namespace cujit::rpc {

// A streaming call of gRPC's, as a stream that blocks. `Reactor` is gRPC's class for that kind of
// call. A job may outlive the request whose files it reads, so it shares ownership of this.
template <typename Reactor, typename Request, typename Response>
class StreamReactor : public Reactor, public api::Stream<Request, Response> {
 public:
  StreamReactor(const Endpoint& endpoint, const grpc::CallbackServerContext& context)
      : endpoint_(endpoint), context_(context) {
    ++endpoint_.open_calls;
  }

  void Start(std::shared_ptr<StreamReactor> self) {
    const MutexLock lock(mutex_);
    self_ = std::move(self);
    this->StartRead(&incoming_);
  }

  absl::Status Transfer(const Response* send, Request* receive) override {
    const MutexLock lock(mutex_);
    if (ended_ || broken_) return ClientHasGone();
    // These start under the lock, so that End cannot finish the call first. Neither runs a reaction
    // inline.
    if constexpr (kWrites) {
      if (send != nullptr) {
        outgoing_ = *send;
        writing_ = true;
        this->StartWrite(&outgoing_);
      }
    }
    reading_ = receive != nullptr;
    if (reading_) this->StartRead(&incoming_);
    if (!changed_.wait_for(mutex_, Patience(), [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
          return (!reading_ && !writing_) || ended_;
        })) {
      broken_ = true;
      return ClientIsSilentAfter(outgoing_);
    }
    if (ended_ || broken_) return ClientHasGone();
    if (receive != nullptr) *receive = std::move(incoming_);
    return absl::OkStatus();
  }

 protected:
  // Is given the first message, which is empty if none came, and must lead to End. It runs on a
  // thread of gRPC's.
  virtual void Begin(std::shared_ptr<Request> opening, Arrival arrival,
                     const std::shared_ptr<StreamReactor>& self) = 0;

  // Has `serve` run on a thread of the call's own, and ends with its status. It may set a last
  // message to send.
  void EndOnAThread(std::shared_ptr<StreamReactor> self, api::Admission::Ticket ticket,
                    std::function<absl::Status(std::optional<Response>& last)> serve) {
    const absl::Status started = endpoint_.threads.Run(
        [self = std::move(self), serve = std::move(serve), ticket = std::move(ticket)]() mutable {
          std::optional<Response> last;
          absl::Status status = serve(last);
          // Whatever the call held is free by the time the client hears that it is over.
          serve = nullptr;
          ticket = nullptr;
          self->End(std::move(status), std::move(last));
        });
    if (!started.ok()) End(started);
  }

  void End(absl::Status status, std::optional<Response> last = std::nullopt) {
    MutexLock lock(mutex_);
    ended_ = true;
    changed_.notify_all();
    // A job that this call has left may just have sent a question. Never so on a thread of gRPC's.
    changed_.wait_for(mutex_, Patience(), [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return !writing_ || broken_ || !status.ok();
    });
    if (writing_ && status.ok())
      status = absl::DeadlineExceededError("the client has stopped reading");
    const Response* message = status.ok() && last ? &(outgoing_ = *std::move(last)) : nullptr;
    lock.Unlock();
    if constexpr (kWrites) {
      if (message != nullptr) return this->StartWriteAndFinish(message, {}, grpc::Status::OK);
    }
    this->Finish(ToGrpc(status));
  }

  // For a reactor that writes, to call from OnWriteDone.
  void NoteWritten(bool ok) {
    const MutexLock lock(mutex_);
    writing_ = false;
    broken_ |= !ok;
    changed_.notify_all();
  }

  const Endpoint& endpoint_;

 private:
  static constexpr bool kWrites = !std::is_same_v<Reactor, grpc::ServerReadReactor<Request>>;

  std::chrono::milliseconds Patience() const {
    return absl::ToChronoMilliseconds(std::min(endpoint_.client_timeout, absl::Hours(24)));
  }

  void OnReadDone(bool ok) override {
    MutexLock lock(mutex_);
    reading_ = false;
    broken_ |= !ok;
    changed_.notify_all();
    if (std::exchange(started_, true)) return;
    auto opening = std::make_shared<Request>();
    if (ok) *opening = std::move(incoming_);
    const std::shared_ptr<StreamReactor> self = self_;
    lock.Unlock();
    std::string_view session;
    if constexpr (requires { opening->session(); }) session = opening->session();
    absl::StatusOr<Arrival> arrival =
        Receive(endpoint_, context_, opening->ByteSizeLong(), session, stop_.get_token());
    if (!arrival.ok()) return End(arrival.status());
    Begin(std::move(opening), *std::move(arrival), self);
  }

  void OnCancel() override { stop_.request_stop(); }

  void OnDone() override {
    --endpoint_.open_calls;
    std::shared_ptr<StreamReactor> last;  // It goes after the lock.
    const MutexLock lock(mutex_);
    last = std::move(self_);
  }

  const grpc::CallbackServerContext& context_;  // Only until the call ends.
  std::stop_source stop_;

  Mutex mutex_;
  CondVar changed_;
  std::shared_ptr<StreamReactor> self_ ABSL_GUARDED_BY(mutex_);
  // gRPC has the first while `reading_`, and the second while `writing_`.
  Request incoming_ ABSL_GUARDED_BY(mutex_);
  Response outgoing_ ABSL_GUARDED_BY(mutex_);
  bool started_ ABSL_GUARDED_BY(mutex_) = false;
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cujit::rpc

#endif  // CUJIT_SERVER_RPC_STREAM_REACTOR_H_
