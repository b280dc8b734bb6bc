// Takes a request as far as the planner's input: checks it, fetches and recognises its inputs, and
// finds the toolkits that it may use.

#ifndef CUJIT_SERVER_API_REQUEST_READER_H_
#define CUJIT_SERVER_API_REQUEST_READER_H_

#include "server/api/daemon.h"
#include "server/plan/plan.h"

namespace cujit::api {

// The goal's units view the request, and share `owner`, which should keep that alive if any job is
// to run. These wait only for an input that is given by its digest.
absl::StatusOr<plan::Goal> ReadGoal(Daemon& daemon, const v1::CompileRequest& request,
                                    const std::shared_ptr<const void>& owner);
absl::StatusOr<plan::Unit> ReadInput(Daemon& daemon, const v1::Input& input,
                                     const std::string& default_name,
                                     const std::shared_ptr<const void>& owner);

absl::StatusOr<plan::Node> ViewNode(Daemon& daemon, toolkit::Registry::Found inventory);

// Sets an unset target to the node's GPU, if there is one kind. For questions, which have an answer
// without a target too.
void DefaultTargetIfAny(const plan::Node& node, std::optional<formats::Target>& target);

absl::Status CheckLimit(uint64_t amount, uint64_t limit, std::string_view what,
                        std::string_view flag);
// For the fields of those names, which several requests have.
absl::Status CheckPlaceAndPatience(std::string_view working_directory, double max_queue_seconds);

absl::Status UnknownField(const google::protobuf::Message& message, int number);

// A field from a newer client would otherwise be dropped in silence.
template <typename Message>
absl::Status CheckAllKnown(const Message& message) {
  const auto& unknown = message.unknown_fields();
  return unknown.empty() ? absl::OkStatus() : UnknownField(message, unknown.field(0).number());
}

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_REQUEST_READER_H_
