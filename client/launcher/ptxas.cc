// ptxas, as Triton and XLA call it: one PTX file to one cubin, both under temporary names.

#include "client/common/system.h"
#include "client/launcher/nvidia_options.h"
#include "client/launcher/tools.h"

namespace cujit::launcher {
namespace {

constexpr Options kOptions[] = {
    {Role::kOutput, "o output-file"},
    {Role::kOptionsFile, "optf options-file"},
    {Role::kValue,
     "arch gpu-name O opt-level Ofc Ofast-compile allow-expensive-optimizations dlcm "
     "def-load-cache dscm def-store-cache flcm force-load-cache fscm force-store-cache "
     "func-maxrregcount device-function-maxrregcount device-stack-protector e entry fmad m machine "
     "maxntid maxrregcount minnctapersm pic position-independent-code regUsageLevel "
     "register-usage-level regAllocOptLevel sanitize split-compile"},
    {Role::kFlag,
     "c compile-only g device-debug lineinfo generate-line-info suppress-debug-info v verbose w "
     "disable-warnings warn-spills warn-on-spills warn-lmem-usage warn-on-local-memory-usage "
     "warn-double-usage warn-on-double-precision-use Werror warning-as-error "
     "disable-optimizer-consts disable-optimizer-constants no-bb-merge dont-merge-basicblocks "
     "ret-end return-at-end ewp extensible-whole-program preserve-relocs sp-bounds-check "
     "override-directive-values make-errors-visible-at-exit opt-fp-atomics optimize-float-atomics "
     "suppress-stack-size-warning suppress-double-demote-warning "
     "suppress-async-bulk-multicast-advisory-warning suppress-sparse-mma-advisory-info"},
    {Role::kFlag, "V version h help version-ls list-version"}};

}  // namespace

Reading ReadPtxas(const Program& program) {
  Invocation invocation{.preprocesses = false};
  bool is_probe = false;
  const auto visit = [&](std::string_view name, const std::string& value) {
    is_probe |= IsAmong(name, std::end(kOptions)[-1].names);
    if (name.empty()) {
      invocation.arguments.push_back({.path = value});
      invocation.sources.push_back(value);
    }
    return name != "?";
  };
  if (const auto refused = ReadNvidiaOptions({program.words.begin() + 1, program.words.end()},
                                             kOptions, invocation, visit))
    return RefuseWord(*refused);
  if (is_probe || invocation.sources.size() != 1) return dropin::Refusal{dropin::kNotACompile};
  if (invocation.output.empty()) invocation.output = "elf.o";
  // Even debug information names only the files that the PTX does.
  invocation.files = invocation.sources;
  invocation.folders.emplace_back(common::FolderOf(program.real_path));
  return invocation;
}

}  // namespace cujit::launcher
