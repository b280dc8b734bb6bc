#ifndef CUJIT_SERVER_ENGINE_ENGINE_H_
#define CUJIT_SERVER_ENGINE_ENGINE_H_

#include "cujit/v1/capabilities.pb.h"
#include "server/engine/request_reader.h"
#include "server/engine/scheduler.h"

namespace cujit::engine {

// The daemon, less its front doors: one method for each RPC, with the statuses that
// proto/cujit/v1/services.proto lists. Thread-safe. A method blocks its caller until it has the
// answer, unless the Call says that it may not.
class Engine {
 public:
  // A compile request that has been answered.
  struct Answered {
    const v1::CompileRequest& request;
    const Peer& peer;
    const absl::StatusOr<v1::CompileResponse>& reply;
    // "hit", "joined", "miss", "rejected" or "error".
    std::string_view outcome;
    double seconds;
  };

  struct Options {
    cache::Cache::Options cache;
    // May be null, and must outlive the engine.
    cache::Fleet* fleet = nullptr;
    worker::Pool::Options workers;
    toolkit::Registry::Options toolkits;
    Scheduler::Options scheduler;
    // Those that the other options do not hold. All but max_inputs are the doors' to keep.
    v1::Limits limits;
    std::string folder;
    // Neither may block.
    std::function<void()> on_stop;
    std::function<void(const Answered&)> on_answered;
  };

  // No call may be running when it is destroyed.
  explicit Engine(Options options);

  absl::StatusOr<v1::CompileResponse> Compile(const v1::CompileRequest& request, const Call& call);
  absl::StatusOr<v1::ExplainResponse> Explain(const v1::ExplainRequest& request, const Call& call);
  // The last message of the call that `opening` begins.
  absl::StatusOr<v1::CompileWithFilesResponse> CompileWithFiles(
      const v1::CompileWithFilesRequest& opening, const Call& call);
  absl::StatusOr<v1::GetArtifactResponse> GetArtifact(const v1::GetArtifactRequest& request,
                                                      const Call& call);
  absl::StatusOr<v1::GetCapabilitiesResponse> GetCapabilities(
      const v1::GetCapabilitiesRequest& request, const Call& call);
  absl::StatusOr<v1::DescribeNvrtcResponse> DescribeNvrtc(const v1::DescribeNvrtcRequest& request,
                                                          const Call& call);
  absl::StatusOr<v1::CanLinkResponse> CanLink(const v1::CanLinkRequest& request, const Call& call);
  absl::StatusOr<v1::FindLibraryResponse> FindLibrary(const v1::FindLibraryRequest& request,
                                                      const Call& call);
  absl::StatusOr<v1::InspectResponse> Inspect(const v1::InspectRequest& request, const Call& call);
  absl::StatusOr<v1::GetStatsResponse> GetStats(const v1::GetStatsRequest& request,
                                                const Call& call);
  absl::StatusOr<v1::ReportFallbacksResponse> ReportFallbacks(
      const v1::ReportFallbacksRequest& request, const Call& call);
  absl::StatusOr<v1::ClearResponse> Clear(const v1::ClearRequest& request, const Call& call);
  absl::StatusOr<v1::StopResponse> Stop(const v1::StopRequest& request, const Call& call);

  // Gives back the memory of what has idled. To be called about once a second.
  void Trim();

 private:
  static absl::Status Require(Peer::Role role, const Call& call);

  // Plans the request and hands it to `run`, which is Execute or Rehearse.
  template <typename Run>
  auto Carry(const v1::CompileRequest& request, const Call& call, Run run);
  absl::Status TryPlan(const v1::CanLinkRequest& request, const Call& call,
                       v1::CanLinkResponse& reply);
  std::string_view Count(const absl::StatusOr<v1::CompileResponse>& reply);

  const Options options_;
  const absl::Time started_ = absl::Now();
  Counters counters_;
  FileSessions sessions_;
  cache::Cache cache_;
  worker::Pool workers_;
  toolkit::PathWatch watch_;
  toolkit::Registry registry_;
  toolkit::NodeHeaders node_headers_;
  RequestReader reader_;
  Scheduler scheduler_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_ENGINE_H_
