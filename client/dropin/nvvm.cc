// libNVVM's functions.

#include <nvvm.h>

#include "client/dropin/call_sequence.h"
#include "client/dropin/serve.h"
#include "client/dropin/tools.h"

namespace cujit::dropin {
namespace {

// By LibraryCall::Function.
constexpr std::array<std::string_view, 5> kFunctions = {"", "nvvmAddModuleToProgram",
                                                        "nvvmLazyAddModuleToProgram",
                                                        "nvvmVerifyProgram", "nvvmCompileProgram"};

LibraryCall::Function NumberOf(const Function& function) {
  return static_cast<LibraryCall::Function>(std::ranges::find(kFunctions, function.name) -
                                            kFunctions.begin());
}

constexpr CallSequence::Api kApi = {
    .create =
        [](const Library& library, void** real, const std::vector<std::string>& /*options*/) {
          return library.Call("nvvmCreateProgram", real);
        },
    .make =
        [](const Library& library, void* real, const LibraryCall& call) {
          const std::string_view name = kFunctions[call.function];
          if (call.function >= LibraryCall::kVerify) {
            return library.Call(name, real, static_cast<int>(call.options.size()),
                                Pointers(call.options).data());
          }
          return library.Call(name, real, call.data.c_str(), call.data.size(),
                              call.name ? call.name->c_str() : nullptr);
        },
    .destroy = "nvvmDestroyProgram",
    .getter = "nvvmGet"};

Reply Create(const Function& function, void** handle) {
  return CallSequence::Create(function.library, kApi, handle, {});
}

Reply AddModule(const Function& function, void* handle, const char* bytes, size_t size,
                const char* name) {
  auto* program = Handle::As<CallSequence>(handle);
  if (program == nullptr || bytes == nullptr) return std::nullopt;
  return program->Make({.function = NumberOf(function),
                        .name = name == nullptr ? std::nullopt : std::optional<std::string>(name),
                        .data = {bytes, size}},
                       /*is_quick=*/true);
}

Reply VerifyOrCompile(const Function& function, void* handle, int count,
                      const char* const* options) {
  const bool compiles = NumberOf(function) == LibraryCall::kFinish;
  if (auto* program = Handle::As<CallSequence>(handle)) {
    if (!IsWhole(options, count)) return std::nullopt;
    return program->Make({.function = NumberOf(function), .options = {options, options + count}},
                         /*is_quick=*/!compiles);
  }
  if (!compiles) return std::nullopt;
  const LocalCompile timed(function.library);
  return function.library.Call(function.name, handle, count, options);
}

}  // namespace

const Tool& Nvvm() {
  static const Tool& tool =
      *new Tool{.name = "nvvm",
                .stem = "libnvvm",
                .majors = {4},  // In both CUDA 12 and 13.
                .functions = {{"nvvmCreateProgram", Handler<Create>},
                              {"nvvmDestroyProgram", Handler<Handle::Destroy>},
                              {kFunctions[LibraryCall::kAdd], Handler<AddModule>},
                              {kFunctions[LibraryCall::kAddLazily], Handler<AddModule>},
                              {kFunctions[LibraryCall::kVerify], Handler<VerifyOrCompile>},
                              {kFunctions[LibraryCall::kFinish], Handler<VerifyOrCompile>},
                              {"nvvmGetCompiledResultSize", Handler<CallSequence::GetSize>},
                              {"nvvmGetCompiledResult", Handler<CallSequence::Get>},
                              {"nvvmGetProgramLogSize", Handler<CallSequence::GetSize>},
                              {"nvvmGetProgramLog", Handler<CallSequence::Get>},
                              {"nvvmVersion"},
                              {"nvvmIRVersion"},
                              {"nvvmLLVMVersion"},
                              {"nvvmGetErrorString"}},
                .variables = {"NV_NVVM_VERSION", "LIBNVVM_NVVM_VERSION", "NVVM_IR_VER_CHK",
                              "LLVM_OVERRIDE_PRODUCER"},
                .out_of_memory_code = NVVM_ERROR_OUT_OF_MEMORY};
  return tool;
}

}  // namespace cujit::dropin
