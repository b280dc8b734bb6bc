#ifndef CUJIT_SERVER_PLAN_LIBRARY_CHOICE_H_
#define CUJIT_SERVER_PLAN_LIBRARY_CHOICE_H_

#include <memory>
#include <string>
#include <vector>

#include "server/plan/draft.h"

namespace cujit::plan {

// The files that stand for a request's `libraries`, apart from libdevice.
struct LibraryChoice {
  std::vector<Piece> pieces;
  std::vector<toolkit::Mount> headers;
  // For when a symbol turns out undefined.
  std::string advice;
};

// Picks for each library the best file that `linker` takes. `lto` says whether the link has LTO
// anyway.
absl::StatusOr<LibraryChoice> ChooseLibraries(const Goal& goal, const Node& node,
                                              const Linker& linker, bool lto);

// The __nv_* functions that the pieces call and do not define, sorted.
std::vector<std::string> LibdeviceCalls(const std::vector<Piece>& pieces);

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_LIBRARY_CHOICE_H_
