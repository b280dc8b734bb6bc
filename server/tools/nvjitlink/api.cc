#include "server/tools/nvjitlink/api.h"

#include "absl/strings/str_cat.h"

namespace cujit::tools::nvjitlink {

absl::Status Api::Load(const worker::SharedLibrary& library) {
  // Before 12.3 there is no version call and no plain name, only __nvJitLinkCreate_12_N and so on.
  std::string prefix = "nvJitLink";
  std::string suffix;
  if (auto* get_version =
          reinterpret_cast<decltype(&nvJitLinkVersion)>(library.Find("nvJitLinkVersion"))) {
    unsigned major = 0;
    unsigned minor = 0;
    get_version(&major, &minor);
    version = {static_cast<int>(major), static_cast<int>(minor)};
  } else {
    version = {12, 0};
    while (library.Find(absl::StrCat("__nvJitLinkCreate_12_", version.minor + 1)) != nullptr)
      ++version.minor;
  }
  if (library.Find("nvJitLinkCreate") == nullptr) {
    prefix = "__nvJitLink";
    suffix = absl::StrCat("_", version.major, "_", version.minor);
  }
  absl::Status status;
#define CUJIT_REQUIRE(name) library.Require(absl::StrCat(prefix, #name, suffix), name, status);
  CUJIT_NVJITLINK_FUNCTIONS(CUJIT_REQUIRE)
  absl::Status newer;
  library.Require("nvJitLinkGetLinkedLTOIRSize", GetLinkedLtoIrSize, newer);
  library.Require("nvJitLinkGetLinkedLTOIR", GetLinkedLtoIr, newer);
  return status;
}

nvJitLinkResult Api::Open(nvJitLinkHandle& handle, std::vector<const char*> options) const {
  if (version >= formats::kFirstReleaseWithCache) options.push_back("-no-cache");
  return Create(&handle, options.size(), options.data());
}

}  // namespace cujit::tools::nvjitlink
