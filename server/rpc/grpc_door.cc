#include "server/rpc/grpc_door.h"

#include <fcntl.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_posix.h>

#include <map>

#include "base/status.h"
#include "cujit/v1/services.grpc.pb.h"
#include "server/rpc/reactors.h"

namespace cujit::rpc {
namespace {

using engine::Engine;

// Beyond the limit, this many more connections are kept for a moment, to be told so.
constexpr size_t kMostRefusedAtOnce = 64;

// A unary RPC that the engine's method of the same name answers.
#define CUJIT_FORWARD(Name)                                                                      \
  grpc::ServerUnaryReactor* Name(grpc::CallbackServerContext* context,                           \
                                 const v1::Name##Request* request, v1::Name##Response* response) \
      override {                                                                                 \
    return UnaryReactor::Start(desk_, *context, &Engine::Name, request, response);               \
  }

class CompilerService : public v1::CompilerService::CallbackService {
 public:
  explicit CompilerService(const Desk& desk) : desk_(desk) {}

  CUJIT_FORWARD(Compile)
  CUJIT_FORWARD(Explain)
  CUJIT_FORWARD(GetArtifact)
  CUJIT_FORWARD(GetCapabilities)
  CUJIT_FORWARD(DescribeNvrtc)
  CUJIT_FORWARD(CanLink)
  CUJIT_FORWARD(FindLibrary)
  CUJIT_FORWARD(Inspect)
  CUJIT_FORWARD(GetStats)
  CUJIT_FORWARD(ReportFallbacks)

  FilesReactor* CompileWithFiles(grpc::CallbackServerContext* context) override {
    return StartCompileWithFiles(desk_, *context);
  }

 private:
  const Desk& desk_;
};

class AdminService : public v1::AdminService::CallbackService {
 public:
  explicit AdminService(const Desk& desk) : desk_(desk) {}

  CUJIT_FORWARD(Clear)
  CUJIT_FORWARD(Stop)

 private:
  const Desk& desk_;
};

struct Server {
  explicit Server(Desk given) : desk(std::move(given)) {}

  const Desk desk;
  CompilerService compiler{desk};
  AdminService admin{desk};
  std::unique_ptr<grpc::Server> grpc;
};

absl::StatusOr<engine::Peer> IdentifyRemote(const Network& network,
                                            const grpc::CallbackServerContext& context) {
  std::optional<std::vector<std::string>> names;
  if (const auto auth = context.auth_context();
      !network.client_ca.empty() && auth != nullptr &&
      !auth->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty()) {
    names.emplace();
    for (const char* property : {GRPC_X509_CN_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME}) {
      for (const grpc::string_ref& name : auth->FindPropertyValues(property))
        names->emplace_back(name.data(), name.size());
    }
  }
  const auto header = context.client_metadata().find("authorization");
  return network.Identify(header == context.client_metadata().end()
                              ? ""
                              : std::string_view(header->second.data(), header->second.size()),
                          names);
}

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const Network& network) {
  if (network.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(network.client_ca.empty()
                                                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = network.client_ca;
  options.pem_key_cert_pairs.push_back({network.key, network.certificate});
  return grpc::SslServerCredentials(options);
}

// A call cannot tell which connection it came by, so each kind of local peer has a server.
class Door : public GrpcDoor {
 public:
  Door(Engine& engine, Dispatcher& dispatcher, const DoorLimits& limits,
       uint64_t max_buffered_bytes)
      : engine_(engine), dispatcher_(dispatcher), limits_(limits) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    quota_.Resize(max_buffered_bytes);
  }

  absl::Status Listen(const Network& network) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(network.address, CredentialsOf(network), &port_);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS,
                               static_cast<int>(limits_.max_connections));
    if (Start(builder, [network](const grpc::CallbackServerContext& context) {
          return IdentifyRemote(network, context);
        }) != nullptr)
      return absl::OkStatus();
    return absl::UnavailableError("cannot listen on " + network.address +
                                  ". The log's last lines say why.");
  }

  void Welcome(Visitor visitor) override {
    if (open_.size() >= limits_.max_connections)
      std::erase_if(open_, [](const auto& row) { return InodeOf(row.first) != row.second; });
    if (open_.size() >= limits_.max_connections + kMostRefusedAtOnce) return;
    const std::optional<engine::Peer> peer =
        open_.size() < limits_.max_connections ? std::optional(visitor.peer) : std::nullopt;
    grpc::Server*& server = local_[peer];
    if (server == nullptr) {
      grpc::ServerBuilder builder;
      if (!peer)
        builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, 1000)
            .AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS, 1000);
      server = Start(
          builder, [peer, limit = limits_.max_connections](const grpc::CallbackServerContext&) {
            return peer ? absl::StatusOr<engine::Peer>(*peer) : TooManyConnections(limit);
          });
    }
    if (server == nullptr || fcntl(visitor.socket.get(), F_SETFL, O_NONBLOCK) != 0) return;
    open_[visitor.socket.get()] = InodeOf(visitor.socket.get());
    grpc::AddInsecureChannelFromFd(server, visitor.socket.Release());
  }

  int port() const override { return port_; }

  void Drain(absl::Time deadline) override {
    std::vector<std::jthread> closers;
    closers.reserve(servers_.size());
    for (const std::unique_ptr<Server>& server : servers_) {
      server->grpc->GetHealthCheckService()->Shutdown();
      closers.emplace_back([&] { server->grpc->Shutdown(absl::ToChronoTime(deadline)); });
    }
  }

 private:
  static uint64_t InodeOf(int fd) {
    struct stat info;
    return fstat(fd, &info) == 0 ? info.st_ino : 0;
  }

  // Null if it will not start.
  grpc::Server* Start(grpc::ServerBuilder& builder, Desk::Identify identify) {
    auto server = std::make_unique<Server>(
        Desk{engine_, dispatcher_, std::move(identify), limits_.client_timeout});
    builder.SetMaxReceiveMessageSize(static_cast<int>(limits_.max_message_bytes));
    builder.SetMaxSendMessageSize(static_cast<int>(limits_.max_message_bytes));
    builder.SetResourceQuota(quota_);
    server->grpc =
        builder.RegisterService(&server->compiler).RegisterService(&server->admin).BuildAndStart();
    if (server->grpc == nullptr) return nullptr;
    for (const char* service :
         {v1::CompilerService::service_full_name(), v1::AdminService::service_full_name()}) {
      server->grpc->GetHealthCheckService()->SetServingStatus(service, true);
    }
    return servers_.emplace_back(std::move(server))->grpc.get();
  }

  Engine& engine_;
  Dispatcher& dispatcher_;
  const DoorLimits limits_;
  grpc::ResourceQuota quota_;
  int port_ = 0;
  std::vector<std::unique_ptr<Server>> servers_;
  // The one with no peer refuses every call.
  std::map<std::optional<engine::Peer>, grpc::Server*> local_;
  // gRPC closes a descriptor without a word, so each is listed with its inode.
  std::map<int, uint64_t> open_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcDoor>> GrpcDoor::Open(Engine& engine, Dispatcher& dispatcher,
                                                         const DoorLimits& limits,
                                                         uint64_t max_buffered_bytes,
                                                         const Network& network) {
  auto door = std::make_unique<Door>(engine, dispatcher, limits, max_buffered_bytes);
  if (!network.address.empty()) CUJIT_RETURN_IF_ERROR(door->Listen(network));
  return door;
}

}  // namespace cujit::rpc
