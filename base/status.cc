#include "base/status.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace cujit {
namespace {

constexpr std::string_view kRejectionMark = "cujit/rejection";

}  // namespace

absl::Status Rejection(std::string_view reason) {
  absl::Status status = absl::FailedPreconditionError(reason);
  status.SetPayload(kRejectionMark, absl::Cord());
  return status;
}

bool IsRejection(const absl::Status& status) {
  return status.GetPayload(kRejectionMark).has_value();
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  const std::string message = absl::StrCat(context, ": ", status.message());
  return IsRejection(status) ? Rejection(message) : absl::Status(status.code(), message);
}

}  // namespace cujit
