#include "client/cpp/client.h"

#include <grpcpp/create_channel_posix.h>
#include <grpcpp/grpcpp.h>

#include <mutex>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/cpp/daemon_link.h"
#include "client/cpp/environment.h"
#include "client/cpp/local_files.h"
#include "cujit/v1/services.grpc.pb.h"

namespace cujit {
namespace {

// The daemon may have left for idleness just as the call was made, or have been killed.
constexpr int kAttempts = 3;

struct Connection {
  Peer peer;
  std::unique_ptr<v1::CompilerService::Stub> compiler;
  std::unique_ptr<v1::AdminService::Stub> admin;
};

absl::Status FromGrpc(const grpc::Status& status) {
  const bool too_large = absl::StrContains(status.error_message(), "larger than max");
  return {static_cast<absl::StatusCode>(status.error_code()),
          status.error_message() + (too_large ? ". The limit is cujitd --max-message-size." : "")};
}

grpc::Status CompileWithFiles(const Connection& connection, grpc::ClientContext& context,
                              const v1::CompileWithFilesRequest& opening,
                              v1::CompileResponse& reply) {
  const LocalFiles files(opening.compile(), /*restricted=*/!connection.peer.same_user);
  context.set_initial_metadata_corked(true);
  const auto stream = connection.compiler->CompileWithFiles(&context);
  // A failed write shows in the status too.
  stream->Write(opening);
  v1::CompileWithFilesResponse message;
  while (stream->Read(&message) && !message.has_result()) {
    v1::CompileWithFilesRequest answer;
    *answer.mutable_files() = files.Answer(message.query());
    stream->Write(answer);
  }
  grpc::Status status = stream->Finish();
  if (status.ok() && !message.has_result())
    return {grpc::StatusCode::INTERNAL, "the daemon sent no result"};
  reply = std::move(*message.mutable_result());
  return status;
}

}  // namespace

class Client::Impl {
 public:
  explicit Impl(ClientOptions options)
      : options_(std::move(options)), environment_(EnvironmentOfThisProcess()) {
    if (options_.address.empty() && options_.dir.empty())
      options_.address = GetEnv("CUJIT_ADDRESS");
  }

  // `attempt` is (const Connection&, grpc::ClientContext&, Response&) -> grpc::Status.
  template <typename Response, typename Attempt>
  absl::StatusOr<Response> Call(const CallOptions& call, Attempt attempt, bool may_start = true) {
    const absl::Time deadline = absl::Now() + call.timeout;
    for (int attempts = 1;; ++attempts) {
      CUJIT_ASSIGN_OR_RETURN(const std::shared_ptr<const Connection> connection,
                             Connect(may_start, deadline, call.stop));
      grpc::ClientContext context;
      if (deadline != absl::InfiniteFuture()) context.set_deadline(absl::ToChronoTime(deadline));
      const std::stop_callback cancel(call.stop, [&] { context.TryCancel(); });
      Response reply;
      const grpc::Status status = attempt(*connection, context, reply);
      if (status.ok()) return reply;
      // A daemon that is stopping cancels the calls that reach it too late.
      const bool gone =
          status.error_code() == grpc::StatusCode::UNAVAILABLE ||
          (status.error_code() == grpc::StatusCode::CANCELLED && !call.stop.stop_requested());
      if (!gone) return FromGrpc(status);
      Forget(connection);
      if (attempts == kAttempts)
        return absl::UnavailableError("the daemon does not answer: " + status.error_message());
    }
  }

  void AddEnvironment(const Connection& connection, v1::ToolkitChoice& choice) const {
    if (!connection.peer.same_user || !connection.peer.same_mounts) return;
    if (choice.environments().empty()) *choice.mutable_environments() = environment_.environments();
    if (choice.cuda_homes().empty()) *choice.mutable_cuda_homes() = environment_.cuda_homes();
  }

  bool has_address() const { return !options_.address.empty(); }

 private:
  absl::StatusOr<std::shared_ptr<const Connection>> Connect(bool may_start, absl::Time deadline,
                                                            const std::stop_token& stop) {
    const std::lock_guard lock(mutex_);
    if (connection_ != nullptr) return connection_;
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);  // The daemon has the limit.
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
    auto connection = std::make_shared<Connection>();
    std::shared_ptr<grpc::Channel> channel;
    if (std::string_view path = options_.address;
        path.empty() || path.starts_with('/') || absl::ConsumePrefix(&path, "unix:")) {
      // Connecting here, not in gRPC, tells who the daemon is, and at once whether there is one.
      CUJIT_ASSIGN_OR_RETURN(DaemonLink link,
                             has_address()
                                 ? LinkToSocket(std::string(path))
                                 : LinkToFolder({options_.dir, options_.start_daemon && may_start,
                                                 options_.daemon_program, deadline, stop}));
      connection->peer = link.peer;
      channel = grpc::CreateCustomInsecureChannelFromFd("cujitd", link.socket.Release(), arguments);
    } else {
      channel = grpc::CreateCustomChannel(options_.address, grpc::InsecureChannelCredentials(),
                                          arguments);
    }
    connection->compiler = v1::CompilerService::NewStub(channel);
    connection->admin = v1::AdminService::NewStub(channel);
    return connection_ = std::move(connection);
  }

  void Forget(const std::shared_ptr<const Connection>& connection) {
    const std::lock_guard lock(mutex_);
    if (connection_ == connection) connection_ = nullptr;
  }

  ClientOptions options_;
  const v1::ToolkitChoice environment_;
  std::mutex mutex_;
  std::shared_ptr<const Connection> connection_;
};

Client::Client(ClientOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

absl::StatusOr<v1::CompileResponse> Client::Compile(v1::CompileRequest request,
                                                    const CallOptions& call) const {
  if (request.working_directory().empty()) request.set_working_directory(WorkingDirectory());
  v1::CompileWithFilesRequest opening;
  *opening.mutable_compile() = std::move(request);
  return impl_->Call<v1::CompileResponse>(
      call, [&](const Connection& to, auto& context, auto& reply) {
        impl_->AddEnvironment(to, *opening.mutable_compile()->mutable_toolkit());
        return call.local_files ? CompileWithFiles(to, context, opening, reply)
                                : to.compiler->Compile(&context, opening.compile(), &reply);
      });
}

absl::StatusOr<v1::GetArtifactResponse> Client::GetArtifact(const std::string& digest,
                                                            const CallOptions& call) const {
  v1::GetArtifactRequest request;
  request.set_digest(absl::CHexEscape(digest));  // The field must be UTF-8.
  return impl_->Call<v1::GetArtifactResponse>(
      call, [&](const Connection& to, auto& context, auto& reply) {
        return to.compiler->GetArtifact(&context, request, &reply);
      });
}

absl::StatusOr<v1::GetCapabilitiesResponse> Client::GetCapabilities(
    v1::GetCapabilitiesRequest request, const CallOptions& call) const {
  return impl_->Call<v1::GetCapabilitiesResponse>(
      call, [&](const Connection& to, auto& context, auto& reply) {
        impl_->AddEnvironment(to, *request.mutable_toolkit());
        return to.compiler->GetCapabilities(&context, request, &reply);
      });
}

absl::StatusOr<v1::CanLinkResponse> Client::CanLink(v1::CanLinkRequest request,
                                                    const CallOptions& call) const {
  return impl_->Call<v1::CanLinkResponse>(
      call, [&](const Connection& to, auto& context, auto& reply) {
        impl_->AddEnvironment(to, *request.mutable_compile()->mutable_toolkit());
        return to.compiler->CanLink(&context, request, &reply);
      });
}

absl::StatusOr<v1::FindLibraryResponse> Client::FindLibrary(v1::FindLibraryRequest request,
                                                            const CallOptions& call) const {
  return impl_->Call<v1::FindLibraryResponse>(
      call, [&](const Connection& to, auto& context, auto& reply) {
        impl_->AddEnvironment(to, *request.mutable_toolkit());
        return to.compiler->FindLibrary(&context, request, &reply);
      });
}

absl::StatusOr<v1::InspectResponse> Client::Inspect(const v1::InspectRequest& request,
                                                    const CallOptions& call) const {
  return impl_->Call<v1::InspectResponse>(call,
                                          [&](const Connection& to, auto& context, auto& reply) {
                                            return to.compiler->Inspect(&context, request, &reply);
                                          });
}

absl::StatusOr<v1::GetStatsResponse> Client::GetStats(const CallOptions& call) const {
  return impl_->Call<v1::GetStatsResponse>(call,
                                           [](const Connection& to, auto& context, auto& reply) {
                                             return to.compiler->GetStats(&context, {}, &reply);
                                           });
}

absl::StatusOr<v1::ClearResponse> Client::Clear(const CallOptions& call) const {
  return impl_->Call<v1::ClearResponse>(call, [](const Connection& to, auto& context, auto& reply) {
    return to.admin->Clear(&context, {}, &reply);
  });
}

absl::StatusOr<v1::StopResponse> Client::Stop(const CallOptions& call) const {
  const absl::Time deadline = absl::Now() + call.timeout;
  Peer peer;
  absl::StatusOr<v1::StopResponse> reply = impl_->Call<v1::StopResponse>(
      call,
      [&](const Connection& to, auto& context, auto& stopped) {
        peer = to.peer;
        return to.admin->Stop(&context, {}, &stopped);
      },
      /*may_start=*/false);
  if (absl::IsUnavailable(reply.status()) && !impl_->has_address()) return v1::StopResponse();
  if (reply.ok()) CUJIT_RETURN_IF_ERROR(AwaitExit(peer, deadline));
  return reply;
}

}  // namespace cujit
