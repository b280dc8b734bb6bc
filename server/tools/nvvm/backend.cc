// libNVVM: NVVM IR to PTX or LTO-IR, in a worker.

#include <nvvm.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/formats/nvvm_ir.h"
#include "server/formats/ptx.h"
#include "server/tools/cuda/call.h"
#include "server/tools/cuda/call_results.h"
#include "server/tools/cuda/calls.h"
#include "server/worker/console.h"
#include "server/worker/shared_library.h"

namespace cujit::tools::nvvm {
namespace {

using cuda::Call;
using worker::CStrings;
using worker::Fetch;
using worker::Library;
using worker::SharedLibrary;
using worker::TakeConsole;

#define CUJIT_NVVM_FUNCTIONS(X) \
  X(GetErrorString)             \
  X(CreateProgram)              \
  X(DestroyProgram)             \
  X(AddModuleToProgram)         \
  X(LazyAddModuleToProgram)     \
  X(VerifyProgram)              \
  X(CompileProgram)             \
  X(GetCompiledResultSize)      \
  X(GetCompiledResult)          \
  X(GetProgramLogSize)          \
  X(GetProgramLog)

std::string CodeOf(const worker::Result& result) {
  return result.outcome().outputs().empty() ? "" : std::string(result.outcome().outputs(0).data());
}

class Nvvm : public worker::Backend {
 public:
  absl::Status Load(const std::string& path) {
    CUJIT_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(path));
    absl::Status status;
#define CUJIT_REQUIRE(name) library.Require("nvvm" #name, api_.name, status);
    CUJIT_NVVM_FUNCTIONS(CUJIT_REQUIRE)
    build_id_ = library.BuildId();
    return status;
  }

  // libNVVM's own version call gives 2.0 in every release, so this reads the banner of some PTX.
  Library Describe(bool measure) override {
    Library library;
    library.set_build_id(build_id_);
    if (!measure) return library;
    const std::string ptx = CodeOf(Compile(Call(), {}, formats::IrKeeping({})));
    const std::vector<std::string_view> after = absl::StrSplit(ptx, "release ");
    library.set_version(formats::Version::Parse(after.back().substr(0, after.back().find(',')))
                            .value_or(formats::Version())
                            .Number());
    const absl::StatusOr<formats::Image> image = formats::ReadPtx(ptx);
    if (image.ok()) library.set_ptx(image->ptx->Number());
    return library;
  }

  worker::FileRules RulesFor(const v1::Action& action) const override {
    return cuda::CommonFileRules(action);
  }

  worker::Result Run(const worker::Job& job) override {
    if (cuda::HoldsCalls(job.action())) return Replay(job.action());
    const Call call(job.action());
    std::vector<const char*> flags = CStrings(call.flags);
    worker::Result ptx = Compile(call, flags, "");
    if (call.output != v1::KIND_LTOIR || !ptx.outcome().error().empty()) return ptx;

    // An LTO link silently drops a kernel that is not in @llvm.used, so the others are put there.
    std::vector<std::string> kernels;
    for (const formats::Symbol& symbol : formats::PtxSymbols(CodeOf(ptx))) {
      const auto keeps = [&](const Call::Input& input) {
        return formats::IrKeeps(input.data, symbol.name);
      };
      if (symbol.type == formats::Symbol::kKernel && symbol.binding != formats::Symbol::kLocal &&
          std::ranges::none_of(call.inputs, keeps)) {
        kernels.push_back(symbol.name);
      }
    }
    flags.push_back("-gen-lto");
    return Compile(call, flags, kernels.empty() ? "" : formats::IrKeeping(kernels));
  }

 private:
  nvvmResult Make(nvvmProgram program, const v1::LibraryCall& call) const {
    const char* name = call.has_name() ? call.name().c_str() : nullptr;
    std::vector<const char*> options = CStrings(call.options());
    switch (call.function()) {
      case v1::LibraryCall::FUNCTION_ADD:
        return api_.AddModuleToProgram(program, call.data().data(), call.data().size(), name);
      case v1::LibraryCall::FUNCTION_ADD_LAZILY:
        return api_.LazyAddModuleToProgram(program, call.data().data(), call.data().size(), name);
      case v1::LibraryCall::FUNCTION_VERIFY:
        return api_.VerifyProgram(program, call.options_size(), options.data());
      default:
        return api_.CompileProgram(program, call.options_size(), options.data());
    }
  }

  // Repeats a program's own calls.
  worker::Result Replay(const v1::Action& action) const {
    const std::vector<v1::LibraryCall> calls = cuda::CallsOf(action);
    nvvmProgram program = nullptr;
    api_.CreateProgram(&program);
    const absl::Cleanup destroy = [&] { api_.DestroyProgram(&program); };
    v1::LibraryState state;
    // One of these may have succeeded for the program, which then expects its module to be there.
    bool add_failed = false;
    for (const v1::LibraryCall& call : calls) {
      state.set_result_code(Make(program, call));
      add_failed |=
          call.function() < v1::LibraryCall::FUNCTION_VERIFY && state.result_code() != NVVM_SUCCESS;
    }
    cuda::Capture("ProgramLog", program, api_.GetProgramLogSize, api_.GetProgramLog, state);
    cuda::Capture("CompiledResult", program, api_.GetCompiledResultSize, api_.GetCompiledResult,
                  state);
    worker::Result result = cuda::ResultOfCalls(action, state);
    result.set_doubtful(add_failed || state.result_code() == NVVM_ERROR_OUT_OF_MEMORY);
    return result;
  }

  worker::Result Compile(const Call& call, std::vector<const char*> flags,
                         const std::string& last_module) const {
    const bool text = flags.empty() || std::string_view(flags.back()) != "-gen-lto";
    nvvmProgram program = nullptr;
    nvvmResult code = api_.CreateProgram(&program);
    const absl::Cleanup destroy = [&] { api_.DestroyProgram(&program); };
    for (const Call::Input& input : call.inputs) {
      auto* add = input.library ? api_.LazyAddModuleToProgram : api_.AddModuleToProgram;
      if (code == NVVM_SUCCESS)
        code = add(program, input.data.data(), input.data.size(), input.name.c_str());
    }
    if (code == NVVM_SUCCESS && !last_module.empty()) {
      code = api_.AddModuleToProgram(program, last_module.data(), last_module.size(), "kept");
    }
    if (code == NVVM_SUCCESS)
      code = api_.CompileProgram(program, static_cast<int>(flags.size()), flags.data());

    worker::Result result;
    v1::Outcome& outcome = *result.mutable_outcome();
    outcome.set_result_code(code);
    outcome.set_log(Fetch(program, api_.GetProgramLogSize, api_.GetProgramLog, /*text=*/true));
    if (code == NVVM_SUCCESS)
      cuda::AddOutput(cuda::kCode,
                      Fetch(program, api_.GetCompiledResultSize, api_.GetCompiledResult, text),
                      outcome);
    if (outcome.outputs().empty()) {
      outcome.set_error(absl::StrCat(call.inputs.empty() ? "IR" : call.inputs[0].name,
                                     " does not compile (", api_.GetErrorString(code), ")"));
      outcome.mutable_log()->append(TakeConsole());
      result.set_retire(true);
      result.set_doubtful(code == NVVM_ERROR_OUT_OF_MEMORY);
    }
    return result;
  }

  struct {
#define CUJIT_DECLARE(name) \
  decltype(&nvvm##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
    CUJIT_NVVM_FUNCTIONS(CUJIT_DECLARE)
  } api_;
  std::string build_id_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<worker::Backend>> LoadBackend(const std::string& path,
                                                             const worker::Probe& /*so_far*/) {
  auto backend = std::make_unique<Nvvm>();
  CUJIT_RETURN_IF_ERROR(backend->Load(path));
  return backend;
}

}  // namespace cujit::tools::nvvm
