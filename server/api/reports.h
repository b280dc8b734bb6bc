#ifndef CUJIT_SERVER_API_REPORTS_H_
#define CUJIT_SERVER_API_REPORTS_H_

#include <optional>

#include "server/plan/plan.h"

namespace cujit::api {

// The answers to questions that need no plan. Pure.

// All but the limits. `gpus` is the driver, measured.
v1::GetCapabilitiesResponse DescribeNode(const toolkit::Inventory& inventory,
                                         const worker::Library& gpus);

absl::StatusOr<v1::FindLibraryResponse> LocateLibrary(const toolkit::Inventory& inventory,
                                                      const v1::Library& library,
                                                      const std::optional<formats::Target>& target);

// All but the size and the digest.
absl::StatusOr<v1::InspectResponse> DescribeModule(const formats::Module& module);

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_REPORTS_H_
