// `cujit ls`, `show` and `rm`.
#ifndef CUJIT_CLIENT_CLI_ENTRIES_H_
#define CUJIT_CLIENT_CLI_ENTRIES_H_

#include <string>

#include "client/cpp/client.h"

namespace cujit::cli {

// Up to `limit` entries, or all for 0, from as many pages as that takes.
absl::StatusOr<v1::ListEntriesResponse> List(const Client& client, v1::ListEntriesRequest request,
                                             uint32_t limit, const CallOptions& call);

// A table, or a paragraph for each entry that has its details.
std::string ToText(const v1::ListEntriesResponse& reply);
std::string ToText(const v1::RemoveEntriesResponse& reply);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_ENTRIES_H_
