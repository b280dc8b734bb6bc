#ifndef CUJIT_SERVER_ENGINE_REQUEST_READER_H_
#define CUJIT_SERVER_ENGINE_REQUEST_READER_H_

#include "cache/fleet.h"
#include "server/engine/call.h"
#include "server/engine/library_files.h"
#include "server/plan/plan.h"
#include "server/toolkit/registry.h"

namespace cujit::engine {

// Takes a request as far as its plan: checks it, fetches and recognises its inputs, and finds the
// toolkits it may use. What it gives views the request and the call. Thread-safe.
class RequestReader {
 public:
  struct Limits {
    uint32_t inputs;
    uint32_t headers;
    uint64_t header_bytes;
  };

  // `fleet` may be null.
  RequestReader(Limits limits, cache::Cache& cache, cache::Fleet* fleet,
                toolkit::Registry& registry)
      : limits_(limits), cache_(cache), fleet_(fleet), registry_(registry) {}

  absl::StatusOr<plan::Plan> Plan(const v1::CompileRequest& request, const Call& call);

  absl::StatusOr<plan::Task> ReadTask(const v1::CompileRequest& request, const Call& call);
  absl::StatusOr<plan::Unit> ReadInput(const v1::Input& input, const std::string& default_name,
                                       const Call& call);
  absl::StatusOr<std::shared_ptr<const cache::Artifact>> FindArtifact(const std::string& hex,
                                                                      const Call& call);
  absl::StatusOr<plan::Node> ViewNode(const v1::ToolkitChoice& choice, const Call& call);

 private:
  absl::Status Check(const v1::CompileRequest& request) const;

  const Limits limits_;
  cache::Cache& cache_;
  cache::Fleet* const fleet_;
  toolkit::Registry& registry_;
  LibraryFiles library_files_;
};

// Sets an unset target to the node's GPU, if there is one kind. For questions, which have an answer
// without a target too.
absl::Status DefaultTargetIfAny(const plan::Node& node, std::optional<formats::Target>& target);

absl::Status UnknownField(const google::protobuf::Message& message, int number);

// A field from a newer client would otherwise be dropped in silence.
template <typename Message>
absl::Status CheckAllKnown(const Message& message) {
  const auto& unknown = message.unknown_fields();
  return unknown.empty() ? absl::OkStatus() : UnknownField(message, unknown.field(0).number());
}

}  // namespace cujit::engine

#endif  // CUJIT_SERVER_ENGINE_REQUEST_READER_H_
