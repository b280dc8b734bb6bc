#include "client/cpp/client.h"

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/cpp/client_impl.h"
#include "client/cpp/local_files.h"

namespace cujit {

Client::Client(ClientOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

absl::StatusOr<v1::CompileResponse> Client::Compile(v1::CompileRequest request,
                                                    const CallOptions& call) const {
  return impl_->Compile(std::move(request), call);
}

std::future<absl::StatusOr<v1::CompileResponse>> Client::CompileAsync(v1::CompileRequest request,
                                                                      CallOptions call) const {
  const auto promise = std::make_shared<std::promise<absl::StatusOr<v1::CompileResponse>>>();
  auto future = promise->get_future();
  CompileAsync(std::move(request), std::move(call),
               [promise](absl::StatusOr<v1::CompileResponse> reply) {
                 promise->set_value(std::move(reply));
               });
  return future;
}

void Client::CompileAsync(v1::CompileRequest request, CallOptions call,
                          std::function<void(absl::StatusOr<v1::CompileResponse>)> done) const {
  const v1::Priority priority = request.priority();
  SetWorkingDirectory(request);
  impl_->InBackground(
      priority, std::move(call), {},
      [impl = impl_.get(), request = std::move(request), done = std::move(done)](
          const CallOptions& later) mutable { done(impl->Compile(std::move(request), later)); });
}

BatchResults Client::CompileBatch(v1::Batch batch, CallOptions call) const {
  const auto queue = std::make_shared<BatchQueue>(batch.variants_size());
  if (batch.variants().empty()) return BatchResults(queue);
  const v1::Priority priority = batch.common().priority();
  SetWorkingDirectory(*batch.mutable_common());
  impl_->InBackground(
      priority, std::move(call), queue->stop.get_token(),
      [impl = impl_.get(), batch = std::move(batch), queue](const CallOptions& later) mutable {
        queue->Finish(impl->CompileBatch(std::move(batch), later, *queue));
      });
  return BatchResults(queue);
}

absl::StatusOr<v1::ExplainResponse> Client::Explain(v1::CompileRequest request,
                                                    const CallOptions& call) const {
  v1::LocalRequest outer;
  v1::CompileRequest& inner =
      *(call.local_files ? outer.mutable_compile_with_files()->mutable_explain()
                         : outer.mutable_explain()->mutable_compile());
  inner = std::move(request);
  CUJIT_ASSIGN_OR_RETURN(const v1::LocalResponse reply, impl_->CallToCompile(outer, inner, call));
  return call.local_files ? reply.compile_with_files().explanation() : reply.explain();
}

absl::StatusOr<std::variant<v1::LookUpResult, Lease>> Client::LookUp(
    v1::Action action, const CallOptions& call) const {
  v1::LocalRequest request;
  *request.mutable_compile_with_files()->mutable_look_up()->mutable_action() = std::move(action);
  request.set_run(impl_->run);
  const auto answer = [&](const v1::FileQuery& query, bool stranger) {
    return AnswerFromDisk(query, v1::CompileRequest(), call, stranger);
  };
  std::unique_ptr<OpenCall> leased;
  CUJIT_ASSIGN_OR_RETURN(
      v1::LocalResponse reply,
      impl_->caller.Call({request, answer, absl::Now() + call.timeout, call.stop, &leased}));
  if (leased != nullptr) return Lease(std::move(leased));
  return std::move(*reply.mutable_compile_with_files()->mutable_looked_up());
}

// Puts `request` in that field, calls, and returns the same field of the reply. The other arguments
// are those of Impl::Call, and may refer to the request as `inner`.
#define CUJIT_RETURN_CALL(field, request, ...)                                            \
  v1::LocalRequest outer;                                                                 \
  [[maybe_unused]] auto& inner = *outer.mutable_##field() = (request);                    \
  CUJIT_ASSIGN_OR_RETURN(v1::LocalResponse reply, impl_->Call(outer, call, __VA_ARGS__)); \
  return std::move(*reply.mutable_##field())

absl::StatusOr<v1::PutArtifactResponse> Client::PutArtifact(std::string_view bytes,
                                                            const CallOptions& call) const {
  return impl_->uploads.Put(bytes, /*transient=*/false, absl::Now() + call.timeout, call.stop);
}

absl::StatusOr<v1::GetArtifactResponse> Client::GetArtifact(const std::string& digest,
                                                            const CallOptions& call) const {
  const absl::Time deadline = absl::Now() + call.timeout;
  v1::LocalRequest request;
  request.mutable_get_artifact()->set_digest(absl::CHexEscape(digest));  // The field must be UTF-8.
  for (std::string bytes;;) {
    request.mutable_get_artifact()->set_offset(bytes.size());
    CUJIT_ASSIGN_OR_RETURN(v1::LocalResponse reply,
                           impl_->caller.Call({request, nullptr, deadline, call.stop}));
    v1::GetArtifactResponse& piece = *reply.mutable_get_artifact();
    if (piece.binary().size() == piece.size()) return std::move(piece);
    if (piece.binary().empty()) return absl::InternalError("the daemon sent an empty piece");
    bytes += piece.binary();
    if (bytes.size() < piece.size()) continue;
    piece.set_binary(std::move(bytes));
    return std::move(piece);
  }
}

absl::StatusOr<v1::FindMissingArtifactsResponse> Client::FindMissingArtifacts(
    const std::vector<std::string>& digests, const CallOptions& call) const {
  v1::FindMissingArtifactsRequest request;
  for (const std::string& digest : digests) request.add_digests(absl::CHexEscape(digest));
  CUJIT_RETURN_CALL(find_missing_artifacts, std::move(request), nullptr);
}

absl::StatusOr<v1::GetCapabilitiesResponse> Client::GetCapabilities(
    v1::GetCapabilitiesRequest request, const CallOptions& call) const {
  CUJIT_RETURN_CALL(get_capabilities, std::move(request), inner.mutable_toolkit());
}

absl::StatusOr<v1::DescribeNvrtcResponse> Client::DescribeNvrtc(v1::DescribeNvrtcRequest request,
                                                                const CallOptions& call) const {
  CUJIT_RETURN_CALL(describe_nvrtc, std::move(request), nullptr);
}

absl::StatusOr<v1::CanLinkResponse> Client::CanLink(v1::CanLinkRequest request,
                                                    const CallOptions& call) const {
  CUJIT_RETURN_CALL(can_link, std::move(request), inner.mutable_compile()->mutable_toolkit(),
                    InputsOf(*inner.mutable_compile()));
}

absl::StatusOr<v1::FindLibraryResponse> Client::FindLibrary(v1::FindLibraryRequest request,
                                                            const CallOptions& call) const {
  CUJIT_RETURN_CALL(find_library, std::move(request), inner.mutable_toolkit());
}

absl::StatusOr<v1::InspectResponse> Client::Inspect(v1::InspectRequest request,
                                                    const CallOptions& call) const {
  CUJIT_RETURN_CALL(inspect, std::move(request), nullptr, {inner.mutable_input()});
}

absl::StatusOr<v1::GetStatsResponse> Client::GetStats(const CallOptions& call) const {
  CUJIT_RETURN_CALL(get_stats, v1::GetStatsRequest(), nullptr);
}

absl::StatusOr<v1::ListEntriesResponse> Client::ListEntries(v1::ListEntriesRequest request,
                                                            const CallOptions& call) const {
  CUJIT_RETURN_CALL(list_entries, std::move(request), nullptr);
}

absl::StatusOr<v1::RemoveEntriesResponse> Client::RemoveEntries(v1::EntryFilter filter,
                                                                const CallOptions& call) const {
  v1::RemoveEntriesRequest request;
  *request.mutable_filter() = std::move(filter);
  CUJIT_RETURN_CALL(remove_entries, std::move(request), nullptr);
}

absl::StatusOr<v1::StartRunResponse> Client::StartRun(const CallOptions& call) const {
  CUJIT_RETURN_CALL(start_run, v1::StartRunRequest(), nullptr);
}

absl::StatusOr<v1::ExportCacheResponse> Client::ExportCache(v1::ExportCacheRequest request,
                                                            const CallOptions& call) const {
  CUJIT_RETURN_CALL(export_cache, std::move(request), nullptr);
}

absl::StatusOr<v1::ImportCacheResponse> Client::ImportCache(v1::ImportCacheRequest request,
                                                            const CallOptions& call) const {
  CUJIT_RETURN_CALL(import_cache, std::move(request), nullptr);
}

absl::StatusOr<v1::SyncSharedCacheResponse> Client::SyncSharedCache(const CallOptions& call) const {
  CUJIT_RETURN_CALL(sync_shared_cache, v1::SyncSharedCacheRequest(), nullptr);
}

absl::StatusOr<v1::ClearResponse> Client::Clear(const CallOptions& call) const {
  CUJIT_RETURN_CALL(clear, v1::ClearRequest(), nullptr);
}

absl::StatusOr<v1::StopResponse> Client::Stop(const CallOptions& call) const {
  const absl::Time deadline = absl::Now() + call.timeout;
  v1::LocalRequest request;
  request.mutable_stop();
  Peer stopped;
  const absl::StatusOr<v1::LocalResponse> reply = impl_->caller.Call(
      {request, nullptr, deadline, call.stop}, [&](const Peer& peer) { stopped = peer; },
      /*may_start=*/false);
  if (absl::IsUnavailable(reply.status()) && impl_->caller.options().address.empty())
    return v1::StopResponse();
  CUJIT_RETURN_IF_ERROR(reply.ok() ? AwaitExit(stopped, deadline) : reply.status());
  return reply->stop();
}

}  // namespace cujit
