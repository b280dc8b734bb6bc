#include "server/rpc/grpc_door.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "cujit/v1/services.grpc.pb.h"
#include "proto/folder.h"
#include "server/rpc/reactors.h"

namespace cujit::rpc {
namespace {

using engine::Engine;

// A unary RPC that the engine's method of the same name answers.
#define CUJIT_FORWARD(Name)                                                                      \
  grpc::ServerUnaryReactor* Name(grpc::CallbackServerContext*, const v1::Name##Request* request, \
                                 v1::Name##Response* response) override {                        \
    return UnaryReactor::Start(engine_, dispatcher_, &Engine::Name, request, response);          \
  }

class CompilerService : public v1::CompilerService::CallbackService {
 public:
  CompilerService(Engine& engine, Dispatcher& dispatcher)
      : engine_(engine), dispatcher_(dispatcher) {}

  CUJIT_FORWARD(Compile)
  CUJIT_FORWARD(GetArtifact)
  CUJIT_FORWARD(GetCapabilities)
  CUJIT_FORWARD(CanLink)
  CUJIT_FORWARD(FindLibrary)
  CUJIT_FORWARD(Inspect)
  CUJIT_FORWARD(GetStats)

  FilesReactor* CompileWithFiles(grpc::CallbackServerContext* /*context*/) override {
    return StartCompileWithFiles(engine_, dispatcher_);
  }

 private:
  Engine& engine_;
  Dispatcher& dispatcher_;
};

class AdminService : public v1::AdminService::CallbackService {
 public:
  AdminService(Engine& engine, Dispatcher& dispatcher, std::function<void()> on_stop)
      : engine_(engine), dispatcher_(dispatcher), on_stop_(std::move(on_stop)) {}

  CUJIT_FORWARD(Clear)

  grpc::ServerUnaryReactor* Stop(grpc::CallbackServerContext* context,
                                 const v1::StopRequest* /*request*/,
                                 v1::StopResponse* response) override {
    response->set_pid(getpid());
    on_stop_();
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

 private:
  Engine& engine_;
  Dispatcher& dispatcher_;
  const std::function<void()> on_stop_;
};

class Door : public GrpcDoor {
 public:
  Door(Engine& engine, const Options& options)
      : socket_path_(options.socket_path),
        dispatcher_(options.max_requests),
        compiler_(engine, dispatcher_),
        admin_(engine, dispatcher_, options.on_stop) {}

  // gRPC listens under another name, which is renamed once it is private. So no client finds a
  // socket that is not ready, and gRPC's unlink at exit cannot hit a later daemon's.
  absl::Status Listen(const Options& options) {
    const std::string first_name = absl::StrCat(socket_path_, ".", getpid());
    CUJIT_ASSIGN_OR_RETURN(alias_, SocketAlias::For(first_name));
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.AddListeningPort("unix:" + alias_.name(), grpc::InsecureServerCredentials());
    builder.SetMaxReceiveMessageSize(static_cast<int>(options.max_message_bytes));
    builder.SetMaxSendMessageSize(static_cast<int>(options.max_message_bytes));
    builder.RegisterService(&compiler_).RegisterService(&admin_);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::UnavailableError("cannot listen on " + socket_path_);
    for (const char* service :
         {v1::CompilerService::service_full_name(), v1::AdminService::service_full_name()}) {
      server_->GetHealthCheckService()->SetServingStatus(service, true);
    }
    if (chmod(first_name.c_str(), 0600) != 0 ||
        rename(first_name.c_str(), socket_path_.c_str()) != 0) {
      return ErrnoError("cannot listen on " + socket_path_);
    }
    socket_inode_ = FileStamp::Of(socket_path_).inode;
    return absl::OkStatus();
  }

  absl::Duration IdleFor() const override { return dispatcher_.IdleFor(); }

  void Drain(absl::Duration limit) override {
    if (FileStamp::Of(socket_path_).inode == socket_inode_) unlink(socket_path_.c_str());
    server_->GetHealthCheckService()->Shutdown();
    server_->Shutdown(absl::ToChronoTime(absl::Now() + limit));
  }

 private:
  const std::string socket_path_;
  uint64_t socket_inode_ = 0;
  SocketAlias alias_;
  Dispatcher dispatcher_;
  CompilerService compiler_;
  AdminService admin_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcDoor>> GrpcDoor::Open(Engine& engine, const Options& options) {
  auto door = std::make_unique<Door>(engine, options);
  CUJIT_RETURN_IF_ERROR(door->Listen(options));
  return door;
}

}  // namespace cujit::rpc
