#ifndef CUJIT_SERVER_TOOLS_NVJITLINK_API_H_
#define CUJIT_SERVER_TOOLS_NVJITLINK_API_H_

#include <nvJitLink.h>

#include <vector>

#include "server/formats/version.h"
#include "server/worker/shared_library.h"

#define CUJIT_NVJITLINK_FUNCTIONS(X) \
  X(Create)                          \
  X(Destroy)                         \
  X(AddData)                         \
  X(Complete)                        \
  X(GetLinkedCubinSize)              \
  X(GetLinkedCubin)                  \
  X(GetLinkedPtxSize)                \
  X(GetLinkedPtx)                    \
  X(GetErrorLogSize)                 \
  X(GetErrorLog)                     \
  X(GetInfoLogSize)                  \
  X(GetInfoLog)

namespace cujit::tools::nvjitlink {

// The functions of one libnvJitLink, under whichever names that release has.
struct Api {
  absl::Status Load(const worker::SharedLibrary& library);
  // Create, with the library's own cache turned off.
  nvJitLinkResult Open(nvJitLinkHandle& handle, std::vector<const char*> options) const;

#define CUJIT_DECLARE(name) \
  decltype(&nvJitLink##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  CUJIT_NVJITLINK_FUNCTIONS(CUJIT_DECLARE)
#undef CUJIT_DECLARE
  // Null before 13.2.
  decltype(GetLinkedCubinSize) GetLinkedLtoIrSize = nullptr;
  decltype(GetLinkedCubin) GetLinkedLtoIr = nullptr;
  formats::Version version;
};

}  // namespace cujit::tools::nvjitlink

#endif  // CUJIT_SERVER_TOOLS_NVJITLINK_API_H_
