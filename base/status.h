#ifndef CUJIT_BASE_STATUS_H_
#define CUJIT_BASE_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace cujit {

// A verdict on a well-formed request: its input cannot become what was asked for. Clients get it
// as they get a compile error, in an OK reply.
absl::Status Rejection(std::string_view reason);
bool IsRejection(const absl::Status& status);

// `status` with "context: " before its message.
absl::Status WithContext(const absl::Status& status, std::string_view context);

}  // namespace cujit

#define CUJIT_RETURN_IF_ERROR(expression)                                   \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define CUJIT_CONCAT_INNER(a, b) a##b
#define CUJIT_CONCAT(a, b) CUJIT_CONCAT_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define CUJIT_ASSIGN_OR_RETURN(target, expression)                                            \
  auto CUJIT_CONCAT(result_, __LINE__) = (expression);                                        \
  if (!CUJIT_CONCAT(result_, __LINE__).ok()) return CUJIT_CONCAT(result_, __LINE__).status(); \
  target = *std::move(CUJIT_CONCAT(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

#endif  // CUJIT_BASE_STATUS_H_
