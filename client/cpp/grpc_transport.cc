#include <fcntl.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/grpcpp.h>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "client/common/system.h"
#include "client/cpp/transport.h"
#include "cujit/v1/services.grpc.pb.h"
#include "proto/address.h"

namespace cujit {
namespace {

// What gRPC's servers and proxies allow by default. They hang up on a client that pings more often.
constexpr absl::Duration kPingPeriodOverNetwork = absl::Seconds(305);

grpc::ChannelArguments Arguments(absl::Duration ping_period) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);  // The daemon has the limit.
  // A channel that has failed is dropped, and the next must not share its back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // During a call, pings tell a daemon that has frozen from one that is at work.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS,
                   static_cast<int>(absl::ToInt64Milliseconds(ping_period)));
  for (const char* name : {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, "grpc.http2.ping_timeout_ms"})
    arguments.SetInt(name, static_cast<int>(absl::ToInt64Milliseconds(kLongestSilence / 2)));
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

absl::Status StatusOf(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

using FilesStream =
    grpc::ClientReaderWriter<v1::CompileWithFilesRequest, v1::CompileWithFilesResponse>;

class GrpcOpenCall : public OpenCall {
 public:
  GrpcOpenCall(std::shared_ptr<grpc::ClientContext> context, std::unique_ptr<FilesStream> stream)
      : context_(std::move(context)), stream_(std::move(stream)) {}
  ~GrpcOpenCall() override { context_->TryCancel(); }

  void Send(const v1::LocalRequest& request) override {
    stream_->Write(request.compile_with_files());
  }

  absl::StatusOr<v1::LocalResponse> Finish(const v1::LocalRequest& request) override {
    Send(request);
    v1::LocalResponse response;
    stream_->Read(response.mutable_compile_with_files());
    CUJIT_RETURN_IF_ERROR(StatusOf(stream_->Finish()));
    return response;
  }

 private:
  const std::shared_ptr<grpc::ClientContext> context_;
  const std::unique_ptr<FilesStream> stream_;
};

class Grpc : public Transport {
 public:
  Grpc(const std::shared_ptr<grpc::Channel>& channel, Peer peer, std::string token)
      : Transport(peer), compiler_(channel), admin_(channel), token_(std::move(token)) {}

  absl::StatusOr<v1::LocalResponse> Call(const Exchange& exchange) override {
    const auto context = std::make_shared<grpc::ClientContext>();
    if (exchange.deadline != absl::InfiniteFuture())
      context->set_deadline(absl::ToChronoTime(exchange.deadline));
    if (!token_.empty()) context->AddMetadata("authorization", "Bearer " + token_);
    if (exchange.request.has_compile() || exchange.request.has_compile_batch())
      context->AddMetadata("cujit-client", label_);
    if (!exchange.request.run().empty())
      context->AddMetadata("cujit-run", absl::CHexEscape(exchange.request.run()));
    const std::stop_callback cancel(exchange.stop, [&] { context->TryCancel(); });
    v1::LocalResponse response;
    const grpc::Status status = Dispatch(exchange, context, response);
    if (status.ok()) return response;
    if (status.error_code() == grpc::StatusCode::UNAVAILABLE &&
        (absl::StrContains(status.error_message(), "keepalive") ||
         absl::StrContains(status.error_message(), "ping timeout")))
      return DaemonIsSilent(peer());
    if (status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED &&
        absl::EqualsIgnoreCase(status.error_message(), "Deadline Exceeded"))
      return absl::DeadlineExceededError("the daemon did not answer in time");
    // A daemon that is stopping cancels the calls that reach it too late.
    if (status.error_code() == grpc::StatusCode::CANCELLED && !exchange.stop.stop_requested())
      return absl::UnavailableError(status.error_message());
    return StatusOf(status);
  }

 private:
  grpc::Status Dispatch(const Exchange& exchange,
                        const std::shared_ptr<grpc::ClientContext>& context,
                        v1::LocalResponse& response) {
#define CUJIT_FORWARD(stub, Name, field) \
  case v1::LocalRequest::k##Name:        \
    return (stub).Name(context.get(), exchange.request.field(), response.mutable_##field());
    switch (exchange.request.method_case()) {
      CUJIT_FORWARD(compiler_, Compile, compile)
      CUJIT_FORWARD(compiler_, Explain, explain)
      CUJIT_FORWARD(compiler_, GetArtifact, get_artifact)
      CUJIT_FORWARD(compiler_, FindMissingArtifacts, find_missing_artifacts)
      CUJIT_FORWARD(compiler_, GetCapabilities, get_capabilities)
      CUJIT_FORWARD(compiler_, DescribeNvrtc, describe_nvrtc)
      CUJIT_FORWARD(compiler_, CanLink, can_link)
      CUJIT_FORWARD(compiler_, FindLibrary, find_library)
      CUJIT_FORWARD(compiler_, Inspect, inspect)
      CUJIT_FORWARD(compiler_, GetStats, get_stats)
      CUJIT_FORWARD(compiler_, ReportFallbacks, report_fallbacks)
      CUJIT_FORWARD(compiler_, ListEntries, list_entries)
      CUJIT_FORWARD(compiler_, RemoveEntries, remove_entries)
      CUJIT_FORWARD(compiler_, StartRun, start_run)
      CUJIT_FORWARD(compiler_, ExportCache, export_cache)
      CUJIT_FORWARD(compiler_, ImportCache, import_cache)
      CUJIT_FORWARD(compiler_, SyncSharedCache, sync_shared_cache)
      CUJIT_FORWARD(admin_, Clear, clear)
      CUJIT_FORWARD(admin_, Stop, stop)
      case v1::LocalRequest::kCompileWithFiles:
        return CompileWithFiles(exchange, context, *response.mutable_compile_with_files());
      case v1::LocalRequest::kCompileBatch:
        return CompileBatch(exchange, *context, *response.mutable_compile_batch());
      case v1::LocalRequest::kPutArtifact: {
        const auto stream = compiler_.PutArtifact(context.get(), response.mutable_put_artifact());
        SendPieces(exchange, [&](const v1::LocalRequest& piece) {
          return stream->Write(piece.put_artifact());
        });
        stream->WritesDone();
        return stream->Finish();
      }
      case v1::LocalRequest::METHOD_NOT_SET:
        break;
    }
    return {grpc::StatusCode::UNIMPLEMENTED, "the request names no method"};
  }

  // If it fails, it has ended the call.
  template <typename Request, typename Response>
  grpc::Status Answer(const Exchange& exchange, const v1::FileQuery& query,
                      grpc::ClientContext& context,
                      grpc::ClientReaderWriter<Request, Response>& stream) const {
    absl::StatusOr<v1::FileAnswer> files = exchange.answer(query, !peer().same_user);
    if (!files.ok()) {
      context.TryCancel();
      stream.Finish();
      return {grpc::StatusCode::ABORTED, std::string(files.status().message())};
    }
    Request answer;
    *answer.mutable_files() = *std::move(files);
    stream.Write(answer);
    return grpc::Status::OK;
  }

  grpc::Status CompileBatch(const Exchange& exchange, grpc::ClientContext& context,
                            v1::CompileBatchResponse& message) {
    context.set_initial_metadata_corked(true);
    const auto stream = compiler_.CompileBatch(&context);
    stream->Write(exchange.request.compile_batch());
    while (stream->Read(&message)) {
      if (!message.has_query()) {
        exchange.on_results(message);
      } else if (grpc::Status status = Answer(exchange, message.query(), context, *stream);
                 !status.ok()) {
        return status;
      }
    }
    return stream->Finish();
  }

  grpc::Status CompileWithFiles(const Exchange& exchange,
                                const std::shared_ptr<grpc::ClientContext>& context,
                                v1::CompileWithFilesResponse& message) {
    context->set_initial_metadata_corked(true);
    auto stream = compiler_.CompileWithFiles(context.get());
    // A failed write shows in the status too.
    stream->Write(exchange.request.compile_with_files());
    while (stream->Read(&message) && message.has_query()) {
      if (grpc::Status status = Answer(exchange, message.query(), *context, *stream); !status.ok())
        return status;
    }
    if (exchange.leased != nullptr && message.has_lease()) {
      *exchange.leased = std::make_unique<GrpcOpenCall>(context, std::move(stream));
      return grpc::Status::OK;
    }
    grpc::Status status = stream->Finish();
    if (status.ok() && !message.has_result() && !message.has_explanation() &&
        !message.has_looked_up())
      return {grpc::StatusCode::INTERNAL, "the daemon sent no result"};
    return status;
  }

  v1::CompilerService::Stub compiler_;
  v1::AdminService::Stub admin_;
  const std::string token_;
  // Gives this client its own turn at the workers, where it has no session to be known by.
  const std::string label_ = absl::BytesToHexString(common::RandomBytes(8));
};

// The file that an option or else a variable names. Empty if neither does.
// gRPC would report PEM of the wrong kind as an "empty address list".
absl::StatusOr<std::string> ReadSetting(const std::string& option, const char* variable,
                                        std::string_view pem_label = "") {
  const std::string path = option.empty() ? GetEnv(variable) : option;
  absl::StatusOr<std::string> text = path.empty() ? "" : ReadSecret(path);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  if (!path.empty() && !pem_label.empty() &&
      !absl::StrContains(*text, absl::StrCat(pem_label, "-----")))
    return absl::InvalidArgumentError(absl::StrCat(path, " holds no ", pem_label, " in PEM"));
  return text;
}

}  // namespace

std::unique_ptr<Transport> GrpcTransport(DaemonLink link) {
  grpc::ChannelArguments arguments = Arguments(kLongestSilence / 2);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  fcntl(link.socket.get(), F_SETFL, O_NONBLOCK);
  return std::make_unique<Grpc>(
      grpc::CreateCustomInsecureChannelFromFd("cujitd", link.socket.Release(), arguments),
      link.peer, "");
}

absl::StatusOr<std::unique_ptr<Transport>> NetworkTransport(const ClientOptions& options) {
  grpc::SslCredentialsOptions tls;
  CUJIT_ASSIGN_OR_RETURN(tls.pem_root_certs,
                         ReadSetting(options.ca_file, "CUJIT_CLIENT_CA", "CERTIFICATE"));
  CUJIT_ASSIGN_OR_RETURN(tls.pem_cert_chain,
                         ReadSetting(options.certificate_file, "CUJIT_CLIENT_CERT", "CERTIFICATE"));
  CUJIT_ASSIGN_OR_RETURN(tls.pem_private_key,
                         ReadSetting(options.key_file, "CUJIT_CLIENT_KEY", "PRIVATE KEY"));
  CUJIT_ASSIGN_OR_RETURN(std::string token,
                         ReadSetting(options.token_file, "CUJIT_CLIENT_TOKEN_FILE"));
  std::string_view address = options.address;
  const bool secure = absl::ConsumePrefix(&address, "tls://") || !tls.pem_root_certs.empty() ||
                      !tls.pem_cert_chain.empty();
  if (tls.pem_cert_chain.empty() != tls.pem_private_key.empty())
    return absl::InvalidArgumentError("CUJIT_CLIENT_CERT and CUJIT_CLIENT_KEY go together");
  if (!std::ranges::all_of(token, absl::ascii_isprint))
    return absl::InvalidArgumentError("the token must be one line of ASCII");
  if (!token.empty() && !secure && !IsLoopback(address)) {
    return absl::InvalidArgumentError("the token would travel in the clear. Use tls://" +
                                      options.address + ", or set CUJIT_CLIENT_CA.");
  }
  const auto credentials = secure ? grpc::SslCredentials(tls) : grpc::InsecureChannelCredentials();
  grpc::ChannelArguments arguments = Arguments(kPingPeriodOverNetwork);
  // With http_proxy set, gRPC would take even this, token and all, off the machine.
  if (IsLoopback(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return std::make_unique<Grpc>(
      grpc::CreateCustomChannel(std::string(address), credentials, arguments), Peer(),
      std::move(token));
}

}  // namespace cujit
