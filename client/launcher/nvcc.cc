// nvcc: one source to one object, cubin, PTX, fatbin or LTO-IR, or sources to a shared library.

#include <algorithm>

#include "client/common/system.h"
#include "client/launcher/nvidia_options.h"
#include "client/launcher/tools.h"

namespace cujit::launcher {
namespace {

constexpr std::string_view kNoCompile =
    "V version h help E preprocess M generate-dependencies MM generate-nonsystem-dependencies "
    "dryrun dlink device-link link lib run code-ls list-gpu-code arch-ls list-gpu-arch";
constexpr std::string_view kDependencies =
    "MD generate-dependencies-with-compile MMD generate-nonsystem-dependencies-with-compile";
constexpr std::string_view kRecordPlaces =
    "g debug G device-debug lineinfo generate-line-info dlto dlink-time-opt lto ltoir gen-opt-lto "
    "optix-ir src-in-ptx source-in-ptx pg profile";
constexpr std::string_view kForwardUnknown =
    "forward-unknown-to-host-compiler forward-unknown-to-host-linker forward-unknown-opts";
constexpr std::string_view kForHost = "Xcompiler compiler-options";
constexpr std::string_view kForOthers =
    "Xptxas ptxas-options Xnvlink nvlink-options Xlinker linker-options Xfatbin Xcudafe Xcicc";
constexpr std::string_view kTargets = "arch gpu-architecture code gpu-code gencode generate-code";

constexpr Options kOptions[] = {
    {Role::kOutput, "o output-file"},
    {Role::kDependencyFile, "MF dependency-output"},
    {Role::kTarget, "MT dependency-target-name"},
    {Role::kOptionsFile, "optf options-file"},
    {Role::kFolder, "I include-path isystem system-include L library-path"},
    {Role::kFile, "include pre-include"},
    {Role::kValue, kForHost},
    {Role::kValue, kForOthers},
    {Role::kValue, kTargets},
    {Role::kValue,
     "D define-macro U undefine-macro l library ccbin compiler-bindir cudart cudadevrt O optimize "
     "Ofc Ofast-compile dopt ftemplate-backtrace-limit ftemplate-depth x std m machine t threads "
     "split-compile split-compile-extended static-global-template-stub "
     "device-entity-has-hidden-visibility rdc relocatable-device-code e entries maxrregcount ftz "
     "prec-div prec-sqrt fmad default-stream Werror diag-error diag-suppress diag-warn brief-diag "
     "brief-diagnostics jtd jump-table-density device-stack-protector compress-mode frandom-seed "
     "sanitize opt-info optimization-info target-dir target-directory"},
    {Role::kFlag, kNoCompile},
    {Role::kFlag, kDependencies},
    {Role::kFlag, kRecordPlaces},
    {Role::kFlag, kForwardUnknown},
    {Role::kFlag,
     "c compile dc device-c dw device-w cubin ptx fatbin shared MP generate-dependency-targets "
     "allow-unsupported-compiler noeh no-exceptions nohdinitlist no-host-device-initializer-list "
     "nohdmoveforward no-host-device-move-forward expt-relaxed-constexpr extended-lambda "
     "expt-extended-lambda m64 use_fast_math extra-device-vectorization w disable-warnings "
     "keep-device-functions restrict Wreorder Wdefault-stream-launch Wmissing-launch-bounds "
     "Wext-lambda-captures-this Wno-deprecated-declarations Wno-deprecated-gpu-targets res-usage "
     "resource-usage ewp extensible-whole-program no-compress err-no display-error-number "
     "no-err-no no-display-error-number nodlink no-device-link reloc-ptx relocatable-ptx"}};

// The options that choose what is made, and its suffix.
constexpr std::pair<std::string_view, std::string_view> kPhases[] = {
    {"c compile dc device-c dw device-w", ".o"},
    {"cubin", ".cubin"},
    {"ptx", ".ptx"},
    {"fatbin", ".fatbin"},
    {"ltoir", ".ltoir"},
    {"optix-ir", ".optixir"}};

Words AllWords(const Program& program) {
  Words words = SplitWords(common::Variable("NVCC_PREPEND_FLAGS"));
  words.insert(words.end(), program.words.begin() + 1, program.words.end());
  for (std::string& word : SplitWords(common::Variable("NVCC_APPEND_FLAGS")))
    words.push_back(std::move(word));
  return words;
}

// The flags in the value of -Xcompiler and its like.
Words FlagsIn(std::string list) {
  std::ranges::replace(list, ',', ' ');
  return SplitWords(list);
}

bool MayRecordPlaces(std::string_view flag) {
  return IsAmong(flag, "-g -G") ||
         std::ranges::any_of(
             std::array{"debug", "lineinfo", "line-info", "lto", "-optf", "options-file"},
             [&](const char* part) { return flag.find(part) != std::string_view::npos; });
}

struct NvccReader {
  bool Visit(std::string_view name, const std::string& value) {
    // nvcc has a shell run its steps, which would expand these unseen.
    if (value.find_first_of("$`") != std::string::npos) return false;
    if (name.empty())
      AddInput(invocation, value, !IsAmong(SuffixOf(value), ".o .a .so .cubin .fatbin"));
    if (name == "?") return forwards_unknown && NoteHostFlag(value, invocation);
    for (const auto& [names, its_suffix] : kPhases) {
      if (IsAmong(name, names)) suffix = its_suffix;
    }
    is_no_compile |= IsAmong(name, kNoCompile);
    shared |= name == "shared";
    writes_dependencies |= IsAmong(name, kDependencies);
    forwards_unknown |= IsAmong(name, kForwardUnknown);
    invocation.relocatable |= IsAmong(name, "dc device-c rdc relocatable-device-code");
    invocation.records_places |=
        IsAmong(name, kRecordPlaces) ||
        (IsAmong(name, kTargets) && value.find("lto") != std::string::npos) ||
        (IsAmong(name, kForOthers) && std::ranges::any_of(FlagsIn(value), MayRecordPlaces));
    native |= IsAmong(name, kTargets) && value.find("native") != std::string::npos;
    return !IsAmong(name, kForHost) ||
           std::ranges::all_of(FlagsIn(value), [this](const std::string& flag) {
             return !flag.starts_with('@') &&
                    (!flag.starts_with('-') || NoteHostFlag(flag, invocation));
           });
  }

  Invocation invocation;
  std::string_view suffix;
  bool is_no_compile = false;
  bool shared = false;
  bool writes_dependencies = false;
  bool forwards_unknown = false;
  bool native = false;
};

}  // namespace

Reading ReadNvcc(const Program& program) {
  NvccReader reader;
  Invocation& invocation = reader.invocation;
  const std::optional<std::string> refused = ReadNvidiaOptions(
      AllWords(program), kOptions, invocation, std::bind_front(&NvccReader::Visit, &reader));
  if (reader.is_no_compile) return dropin::Refusal{dropin::kNotACompile};
  if (refused) return RefuseWord(*refused);
  const bool links = reader.suffix.empty();
  if (links ? !reader.shared || invocation.sources.empty() || invocation.output.empty()
            : invocation.sources.size() != 1)
    return dropin::Refusal{dropin::kNotACompile};
  NameOutputs(invocation, reader.suffix, reader.writes_dependencies);
  const std::string bin(common::FolderOf(program.real_path));
  invocation.folders.emplace_back(common::FolderOf(bin));
  if (reader.native) invocation.gpu_query = bin + "/__nvcc_device_query";
  return std::move(invocation);
}

}  // namespace cujit::launcher
