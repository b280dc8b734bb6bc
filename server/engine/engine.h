#ifndef CUJIT_SERVER_ENGINE_ENGINE_H_
#define CUJIT_SERVER_ENGINE_ENGINE_H_

#include <memory>
#include <string>

#include "absl/time/clock.h"
#include "server/engine/execution.h"
#include "server/engine/library_files.h"
#include "server/toolkit/registry.h"

namespace cujit::engine {

// The daemon, less its front door: one method for each RPC, with the statuses that
// proto/cujit/v1/services.proto lists. Thread-safe. A method blocks its caller until it has the
// answer, unless the Call says that it may not.
class Engine {
 public:
  struct Options {
    cache::Cache::Options cache;
    worker::Pool::Options workers;
    toolkit::Registry::Options toolkits;
    // Only reported.
    std::string folder;
    uint64_t max_message_bytes = 0;
    uint32_t max_requests = 0;
  };

  // No call may be running when it is destroyed.
  explicit Engine(Options options);

  absl::StatusOr<v1::CompileResponse> Compile(const v1::CompileRequest& request, const Call& call);
  absl::StatusOr<v1::GetArtifactResponse> GetArtifact(const v1::GetArtifactRequest& request,
                                                      const Call& call);
  absl::StatusOr<v1::GetCapabilitiesResponse> GetCapabilities(
      const v1::GetCapabilitiesRequest& request, const Call& call);
  absl::StatusOr<v1::CanLinkResponse> CanLink(const v1::CanLinkRequest& request, const Call& call);
  absl::StatusOr<v1::FindLibraryResponse> FindLibrary(const v1::FindLibraryRequest& request,
                                                      const Call& call);
  absl::StatusOr<v1::InspectResponse> Inspect(const v1::InspectRequest& request, const Call& call);
  absl::StatusOr<v1::GetStatsResponse> GetStats(const v1::GetStatsRequest& request,
                                                const Call& call);
  absl::StatusOr<v1::ClearResponse> Clear(const v1::ClearRequest& request, const Call& call);

 private:
  absl::StatusOr<std::shared_ptr<const cache::Artifact>> FindArtifact(const std::string& hex,
                                                                      const Call& call);
  absl::StatusOr<plan::Unit> ReadInput(const v1::Input& input, const std::string& default_name,
                                       const Call& call);
  absl::StatusOr<plan::Task> ReadTask(const v1::CompileRequest& request, const Call& call);
  absl::StatusOr<plan::Node> ViewNode(const v1::ToolkitChoice& choice, const Call& call);
  absl::StatusOr<v1::CompileResponse> TryCompile(const v1::CompileRequest& request,
                                                 const Call& call);
  absl::Status TryPlan(const v1::CanLinkRequest& request, const Call& call,
                       v1::CanLinkResponse& reply);
  void Count(const absl::StatusOr<v1::CompileResponse>& reply);

  const Options options_;
  const absl::Time started_ = absl::Now();
  Counters counters_;
  cache::Cache cache_;
  worker::Pool workers_;
  toolkit::PathWatch watch_;
  toolkit::Registry registry_;
  toolkit::NodeHeaders node_headers_;
  LibraryFiles library_files_;
  Scheduler scheduler_;
};

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_ENGINE_H_
