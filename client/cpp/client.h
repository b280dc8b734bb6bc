#ifndef CUJIT_CLIENT_CPP_CLIENT_H_
#define CUJIT_CLIENT_CPP_CLIENT_H_

#include <functional>
#include <future>
#include <memory>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/batch.h"
#include "client/cpp/lease.h"
#include "client/cpp/options.h"
#include "cujit/v1/artifacts.pb.h"
#include "cujit/v1/capabilities.pb.h"
#include "cujit/v1/daemon.pb.h"
#include "cujit/v1/entries.pb.h"
#include "cujit/v1/transfer.pb.h"

namespace cujit {

// A connection to cujitd. cujit/v1/services.proto describes each call and its statuses: note that
// a compile error is an OK reply whose success() is false.
//
// It connects on first use, and again if the daemon has gone. Thread-safe. It must not be used in
// the child of a fork; a child can make a new one with a local: address, which uses no gRPC.
//
// A request's working_directory defaults to this process's. Its `toolkit` is told of this process's
// virtual environment, conda environment and CUDA_HOME, if the daemon is the user's own.
class Client {
 public:
  explicit Client(ClientOptions options = {});
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  // Cancels the calls that run in the background, and waits for them. So no `done` may do this.
  ~Client();

  absl::StatusOr<v1::CompileResponse> Compile(v1::CompileRequest request,
                                              const CallOptions& call = {}) const;
  // These return at once, and make the call on a thread of the client's, where `done` runs too. It
  // has 256 threads for urgent requests and 256 for the others; further calls wait for one, and
  // only then notice their timeout or their stop.
  std::future<absl::StatusOr<v1::CompileResponse>> CompileAsync(v1::CompileRequest request,
                                                                CallOptions call = {}) const;
  void CompileAsync(v1::CompileRequest request, CallOptions call,
                    std::function<void(absl::StatusOr<v1::CompileResponse>)> done) const;
  [[nodiscard]] BatchResults CompileBatch(v1::Batch batch, CallOptions call = {}) const;

  absl::StatusOr<v1::ExplainResponse> Explain(v1::CompileRequest request,
                                              const CallOptions& call = {}) const;
  // For a cache of the caller's own: the outcome that one of this user's processes has handed in
  // for the action, or else the lease to make it. It waits while another holds that lease. The
  // action must hold all that the outcome depends on. A timeout also limits how long the lease
  // lasts.
  absl::StatusOr<std::variant<v1::LookUpResult, Lease>> LookUp(v1::Action action,
                                                               const CallOptions& call = {}) const;
  // These two take as many messages as the artifact needs.
  absl::StatusOr<v1::PutArtifactResponse> PutArtifact(std::string_view bytes,
                                                      const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetArtifactResponse> GetArtifact(const std::string& digest,
                                                      const CallOptions& call = {}) const;
  absl::StatusOr<v1::FindMissingArtifactsResponse> FindMissingArtifacts(
      const std::vector<std::string>& digests, const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetCapabilitiesResponse> GetCapabilities(
      v1::GetCapabilitiesRequest request = {}, const CallOptions& call = {}) const;
  absl::StatusOr<v1::DescribeNvrtcResponse> DescribeNvrtc(v1::DescribeNvrtcRequest request,
                                                          const CallOptions& call = {}) const;
  absl::StatusOr<v1::CanLinkResponse> CanLink(v1::CanLinkRequest request,
                                              const CallOptions& call = {}) const;
  absl::StatusOr<v1::FindLibraryResponse> FindLibrary(v1::FindLibraryRequest request,
                                                      const CallOptions& call = {}) const;
  absl::StatusOr<v1::InspectResponse> Inspect(v1::InspectRequest request,
                                              const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetStatsResponse> GetStats(const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListEntriesResponse> ListEntries(v1::ListEntriesRequest request = {},
                                                      const CallOptions& call = {}) const;
  absl::StatusOr<v1::RemoveEntriesResponse> RemoveEntries(v1::EntryFilter filter,
                                                          const CallOptions& call = {}) const;
  absl::StatusOr<v1::StartRunResponse> StartRun(const CallOptions& call = {}) const;
  absl::StatusOr<v1::ExportCacheResponse> ExportCache(v1::ExportCacheRequest request,
                                                      const CallOptions& call = {}) const;
  absl::StatusOr<v1::ImportCacheResponse> ImportCache(v1::ImportCacheRequest request,
                                                      const CallOptions& call = {}) const;
  absl::StatusOr<v1::SyncSharedCacheResponse> SyncSharedCache(const CallOptions& call = {}) const;
  absl::StatusOr<v1::ClearResponse> Clear(const CallOptions& call = {}) const;
  // Waits until a local daemon has exited. Never starts one: with none running, the pid is 0.
  absl::StatusOr<v1::StopResponse> Stop(const CallOptions& call = {}) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace cujit

#endif  // CUJIT_CLIENT_CPP_CLIENT_H_
