// NVRTC: CUDA C++ to cubin, PTX or LTO-IR, in a worker.

#include <nvrtc.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "server/formats/image.h"
#include "server/tools/cuda/call.h"
#include "server/worker/console.h"
#include "server/worker/memory_hooks.h"
#include "server/worker/shared_library.h"

namespace cujit::tools::nvrtc {
namespace {

using cuda::Call;
using worker::CStrings;
using worker::Fetch;
using worker::Library;
using worker::SharedLibrary;
using worker::TakeConsole;

// A precompiled header is an image of NVRTC's PCH heap, and is refused where that heap has another
// address. So the heap gets a size of its own, by which every worker puts it at one address, far
// from programs, libraries and stacks. Nothing else is fixed, so a pointer out of the heap would
// crash and not mislead. If the address is taken, the job is run again without its header.
constexpr size_t kPchHeapSize = (size_t{640} << 20) + (3 << 16);
constexpr uintptr_t kPchHeapAddress = 0x2000'0000'0000;

#define CUJIT_NVRTC_FUNCTIONS(X) \
  X(Version)                     \
  X(GetErrorString)              \
  X(GetNumSupportedArchs)        \
  X(GetSupportedArchs)           \
  X(CreateProgram)               \
  X(DestroyProgram)              \
  X(AddNameExpression)           \
  X(CompileProgram)              \
  X(GetLoweredName)              \
  X(GetProgramLogSize)           \
  X(GetProgramLog)               \
  X(GetCUBINSize)                \
  X(GetCUBIN)                    \
  X(GetPTXSize)                  \
  X(GetPTX)                      \
  X(GetLTOIRSize)                \
  X(GetLTOIR)

class Nvrtc : public worker::Backend {
 public:
  absl::Status Load(const std::string& path) {
    CUJIT_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(path));
    absl::Status status;
#define CUJIT_REQUIRE(name) library.Require("nvrtc" #name, api_.name, status);
    CUJIT_NVRTC_FUNCTIONS(CUJIT_REQUIRE)
    CUJIT_RETURN_IF_ERROR(status);
    api_.Version(&version_.major, &version_.minor);
    absl::Status newer;  // Not every release has these.
    library.Require("nvrtcSetPCHHeapSize", set_pch_heap_size_, newer);
    library.Require("nvrtcGetTileIRSize", get_tile_ir_size_, newer);

    // NVRTC opens its builtins by bare name, and would take another toolkit's from the loader's
    // cache. One that is already loaded wins.
    CUJIT_ASSIGN_OR_RETURN(
        const SharedLibrary builtins,
        SharedLibrary::Open(absl::StrCat(path.substr(0, path.rfind('/')), "/libnvrtc-builtins.so.",
                                         version_.Text())));
    build_id_ = absl::StrCat(library.BuildId(), "+", builtins.BuildId());
    return absl::OkStatus();
  }

  Library Describe(bool /*measure*/) override {
    Library library;
    library.set_build_id(build_id_);
    library.set_version(version_.Number());
    int count = 0;
    api_.GetNumSupportedArchs(&count);
    library.mutable_sms()->Resize(count, 0);
    api_.GetSupportedArchs(library.mutable_sms()->mutable_data());
    return library;
  }

  worker::FileRules RulesFor(const v1::Action& action) const override {
    worker::FileRules rules = cuda::CommonFileRules(action);
    rules.in_memory = {"__nv_nvrtc_builtin_header.h", "__nv_name_map"};
    if (!cuda::PropertiesOf(action).records_places) {
      for (const v1::ActionInput& input : action.inputs()) {
        if (input.role() != cuda::kNameExpression) rules.in_memory.push_back(input.name());
      }
    }
    // Making a precompiled header takes one, which has the second name from 13.4.
    rules.scratch_prefixes = {"/tmp/edg0_", "/tmp/edg."};
    return rules;
  }

  worker::Result Run(const worker::Job& job) override {
    const Call call(job.action());
    const std::string& name = call.inputs[0].name;
    nvrtcProgram program = nullptr;
    const absl::Cleanup destroy = [&] { api_.DestroyProgram(&program); };
    nvrtcResult code = Compile(call, job.attachment(), program);

    worker::Result result;
    v1::Outcome& outcome = *result.mutable_outcome();
    // The assembler's part of a log ends in a NUL of its own, which a verbatim log keeps.
    const bool verbatim = call.output == v1::KIND_UNSPECIFIED;
    outcome.set_log(Fetch(program, api_.GetProgramLogSize, api_.GetProgramLog, /*text=*/!verbatim));
    if (verbatim && !outcome.log().empty()) outcome.mutable_log()->pop_back();
    result.set_attachment_used(TakePchLine(name, job.attachment(), *outcome.mutable_log()));
    std::vector<std::string_view> symbols;
    for (const std::string& expression : call.name_expressions) {
      const char* symbol = nullptr;
      if (code == NVRTC_SUCCESS) code = api_.GetLoweredName(program, expression.c_str(), &symbol);
      if (code == NVRTC_SUCCESS) symbols.emplace_back(symbol);
    }
    outcome.set_result_code(code);
    const std::string console = TakeConsole();

    if (code != NVRTC_SUCCESS) {
      outcome.set_error(absl::StrCat(name, " does not compile (", api_.GetErrorString(code), ")"));
      outcome.mutable_log()->append(console);
      // The PTX is there if it was the assembler that failed.
      if (verbatim) cuda::AddOutput(cuda::kPtx, Output(program, v1::KIND_PTX), outcome);
      result.set_retire(code != NVRTC_ERROR_COMPILATION);
      result.set_doubtful(!console.empty() || !IsVerdictOnTheInput(code));
    } else if (verbatim ? !console.empty() || !AddAllOutputs(program, outcome)
                        : !AddCode(program, call.output, outcome)) {
      outcome.set_error(verbatim ? "with these flags NVRTC gives what a reply cannot hold"
                                 : absl::StrCat("with these flags, NVRTC's output for ", name,
                                                " is not ", formats::Describe(call.output)));
      result.set_doubtful(!console.empty());
    } else {
      cuda::AddOutput(cuda::kLoweredNames, absl::StrJoin(symbols, "\n"), outcome);
    }
    return result;
  }

 private:
  static bool IsVerdictOnTheInput(nvrtcResult code) {
    return code == NVRTC_ERROR_COMPILATION || code == NVRTC_ERROR_INVALID_OPTION;
  }

  // Removes the line that is the only sign that a precompiled header was not passed over, and says
  // whether it was there.
  static bool TakePchLine(std::string_view name, worker::Attachment pch, std::string& log) {
    if (pch == worker::ATTACHMENT_UNSPECIFIED) return false;
    const std::string line =
        absl::StrCat("\"", name, "\": ", pch == worker::ATTACHMENT_WRITE ? "creating" : "using",
                     " precompiled header file \"", worker::kAttachmentPath, "\"\n");
    return absl::StrReplaceAll({{line, ""}}, &log) == 1;
  }

  // These add nothing, and are false, if NVRTC has not made what they expect.
  bool AddCode(nvrtcProgram program, v1::Kind kind, v1::Outcome& outcome) const {
    cuda::AddOutput(cuda::kCode, Output(program, kind), outcome);
    return !outcome.outputs().empty();
  }

  bool AddAllOutputs(nvrtcProgram program, v1::Outcome& outcome) const {
    const std::string cubin = Output(program, v1::KIND_CUBIN);
    const std::string ltoir = Output(program, v1::KIND_LTOIR);
    const std::string ptx = Output(program, v1::KIND_PTX);
    size_t tile_ir_size = 0;
    if (get_tile_ir_size_ != nullptr) get_tile_ir_size_(program, &tile_ir_size);
    if (ltoir.empty() == ptx.empty() || (!ltoir.empty() && !cubin.empty()) || tile_ir_size > 0)
      return false;
    cuda::AddOutput(cuda::kCode, !cubin.empty() ? cubin : !ltoir.empty() ? ltoir : ptx, outcome);
    if (!cubin.empty()) cuda::AddOutput(cuda::kPtx, ptx, outcome);
    return true;
  }

  nvrtcResult Compile(const Call& call, worker::Attachment pch, nvrtcProgram& program) {
    const Call::Input& source = call.inputs[0];
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const Call::Input& header : call.headers) {
      names.push_back(header.name.c_str());
      texts.push_back(header.data.c_str());
    }
    nvrtcResult code =
        api_.CreateProgram(&program, source.data.c_str(), source.name.c_str(),
                           static_cast<int>(names.size()), texts.data(), names.data());
    for (const std::string& expression : call.name_expressions) {
      if (code == NVRTC_SUCCESS) code = api_.AddNameExpression(program, expression.c_str());
    }
    if (code != NVRTC_SUCCESS) return code;
    std::vector<const char*> flags = CStrings(call.flags);
    if (version_ >= formats::kFirstReleaseWithCache) flags.insert(flags.begin(), "--no-cache");
    const std::string pch_flag = absl::StrCat(
        pch == worker::ATTACHMENT_WRITE ? "--create-pch=" : "--use-pch=", worker::kAttachmentPath);
    if (pch != worker::ATTACHMENT_UNSPECIFIED) {
      worker::PlaceMapping(kPchHeapSize, kPchHeapAddress);
      if (auto* set_size = std::exchange(set_pch_heap_size_, nullptr)) set_size(kPchHeapSize);
      // Instantiated early, templates come out in another order, and before a kernel can add to
      // them.
      flags.insert(flags.begin(), {pch_flag.c_str(), "--instantiate-templates-in-pch=false"});
    }
    return api_.CompileProgram(program, static_cast<int>(flags.size()), flags.data());
  }

  std::string Output(nvrtcProgram program, v1::Kind kind) const {
    if (kind == v1::KIND_PTX) return Fetch(program, api_.GetPTXSize, api_.GetPTX, /*text=*/true);
    if (kind == v1::KIND_LTOIR)
      return Fetch(program, api_.GetLTOIRSize, api_.GetLTOIR, /*text=*/false);
    return Fetch(program, api_.GetCUBINSize, api_.GetCUBIN, /*text=*/false);
  }

  struct {
#define CUJIT_DECLARE(name) \
  decltype(&nvrtc##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
    CUJIT_NVRTC_FUNCTIONS(CUJIT_DECLARE)
  } api_;
  decltype(&nvrtcSetPCHHeapSize) set_pch_heap_size_ = nullptr;  // Null once it has been called.
  decltype(&nvrtcGetCUBINSize) get_tile_ir_size_ = nullptr;
  formats::Version version_;
  std::string build_id_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<worker::Backend>> LoadBackend(const std::string& path,
                                                             const worker::Probe& /*so_far*/) {
  auto backend = std::make_unique<Nvrtc>();
  CUJIT_RETURN_IF_ERROR(backend->Load(path));
  return backend;
}

}  // namespace cujit::tools::nvrtc
