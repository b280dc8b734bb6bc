#include "tests/support/requests.h"

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"

namespace cujit::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

v1::CompileRequest Request(const std::vector<std::string>& inputs, const std::string& options,
                           const std::string& rest) {
  v1::CompileRequest request;
  CHECK(google::protobuf::TextFormat::ParseFromString(
      absl::StrCat("options {", options, "} ", rest), &request));
  if (!request.options().has_arch()) request.mutable_options()->set_arch("sm_90");
  for (const std::string& data : inputs) {
    v1::Input& input = *request.add_inputs();
    input.set_name(absl::StrCat("in", request.inputs_size()));
    input.set_data(data);
  }
  return request;
}

AssertionResult Succeeds(const Reply& reply) {
  if (!reply.ok()) return AssertionFailure() << reply.status();
  if (!reply->success()) return AssertionFailure() << reply->error() << "\n" << reply->log();
  return AssertionSuccess();
}

AssertionResult IsRejected(const Reply& reply, std::string_view text) {
  if (!reply.ok()) return AssertionFailure() << reply.status();
  if (reply->success() || !reply->binary().empty()) return AssertionFailure() << "it succeeded";
  return Contains(absl::StrCat(reply->error(), "\n", reply->log()), text);
}

AssertionResult HasStatus(const absl::Status& status, absl::StatusCode code,
                          std::string_view text) {
  if (status.code() != code) return AssertionFailure() << status << " is not " << code;
  return Contains(status.message(), text);
}

AssertionResult IsMistake(const Reply& reply, std::string_view text) {
  if (reply.ok()) return AssertionFailure() << "it was taken. " << reply->error() << reply->log();
  return HasStatus(reply.status(), absl::StatusCode::kInvalidArgument, text);
}

AssertionResult Contains(std::string_view text, std::string_view part) {
  if (absl::StrContains(text, part)) return AssertionSuccess();
  return AssertionFailure() << "'" << part << "' is not in:\n" << text.substr(0, 4000);
}

}  // namespace cujit::testing
