#ifndef CUJIT_TESTS_SUPPORT_REQUESTS_H_
#define CUJIT_TESTS_SUPPORT_REQUESTS_H_

#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cujit/v1/compile.pb.h"

namespace cujit::testing {

inline constexpr v1::CacheOutcome kHit = v1::CACHE_OUTCOME_HIT;
inline constexpr v1::CacheOutcome kMiss = v1::CACHE_OUTCOME_MISS;

// A request for these inputs, called in1, in2 and so on. `options` and `rest` are the text format
// of Options and of CompileRequest. The target is sm_90 unless `options` sets one.
v1::CompileRequest Request(const std::vector<std::string>& inputs, const std::string& options = "",
                           const std::string& rest = "");

using Reply = absl::StatusOr<v1::CompileResponse>;

::testing::AssertionResult Succeeds(const Reply& reply);
// An OK reply that is no success, with `text` in its error or its log.
::testing::AssertionResult IsRejected(const Reply& reply, std::string_view text);
::testing::AssertionResult HasStatus(const absl::Status& status, absl::StatusCode code,
                                     std::string_view text = "");
// INVALID_ARGUMENT, with `text` in the message.
::testing::AssertionResult IsMistake(const Reply& reply, std::string_view text);
::testing::AssertionResult Contains(std::string_view text, std::string_view part);

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_REQUESTS_H_
