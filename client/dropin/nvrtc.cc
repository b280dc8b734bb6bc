// NVRTC's functions.

#include <nvrtc.h>

#include <algorithm>

#include "client/dropin/program.h"
#include "client/dropin/serve.h"
#include "client/dropin/tools.h"

namespace cujit::dropin {
namespace {

const Compiled* CompiledOf(void* handle) {
  const Program* program = Handle::As<Program>(handle);
  return program == nullptr ? nullptr : program->compiled();
}

// What a function whose name holds "PTX", "CUBIN" and so on gives. Text ends in a NUL even when it
// is empty. The daemon's results never have OptiX IR or Tile IR.
std::string_view OutputOf(const Compiled& compiled, std::string_view function) {
  const auto text = [](const std::string& text) {
    return std::string_view(text.c_str(), text.size() + 1);
  };
  if (function.starts_with("nvrtcGetCUBIN")) return compiled.cubin;
  if (function.starts_with("nvrtcGetPTX")) return text(compiled.ptx);
  if (function.starts_with("nvrtcGetProgramLog")) return text(compiled.log);
  if (function.starts_with("nvrtcGetLTOIR") || function.starts_with("nvrtcGetNVVM"))
    return compiled.ltoir;
  return "";
}

Reply GetSize(const Function& function, void* handle, size_t* size) {
  const Compiled* compiled = CompiledOf(handle);
  if (compiled == nullptr || size == nullptr) return std::nullopt;
  *size = OutputOf(*compiled, function.name).size();
  return NVRTC_SUCCESS;
}

Reply Get(const Function& function, void* handle, char* bytes) {
  const Compiled* compiled = CompiledOf(handle);
  if (compiled == nullptr || bytes == nullptr) return std::nullopt;
  std::ranges::copy(OutputOf(*compiled, function.name), bytes);
  return NVRTC_SUCCESS;
}

Reply Create(const Function& function, void** handle, const char* text, const char* name, int count,
             const char* const* texts, const char* const* names) {
  if (handle == nullptr || text == nullptr || !IsWhole(texts, count) || !IsWhole(names, count) ||
      function.library.has_shared_private_functions)
    return std::nullopt;
  std::vector<std::string_view> sorted(names, names + count);
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end() || (count > 0 && sorted[0].empty()))
    return std::nullopt;
  std::unique_ptr<Handle> program = std::make_unique<Program>(
      function.library,
      Source{text, name == nullptr ? "" : name, {names, names + count}, {texts, texts + count}});
  *handle = Handle::Publish(program);
  return *handle == nullptr ? Reply() : NVRTC_SUCCESS;
}

Reply AddName(const Function& /*function*/, void* handle, const char* expression) {
  if (CompiledOf(handle) != nullptr && expression != nullptr)
    return NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION;
  Program* program = Handle::As<Program>(handle);
  return program != nullptr && program->AddName(expression) ? NVRTC_SUCCESS : Reply();
}

Reply Compile(const Function& function, void* handle, int count, const char* const* flags) {
  if (Program* program = Handle::As<Program>(handle)) return program->Compile(count, flags);
  const LocalCompile timed(function.library);
  return function.library.Call(function.name, handle, count, flags);
}

Reply GetLoweredName(const Function& /*function*/, void* handle, const char* expression,
                     const char** symbol) {
  const Compiled* compiled = CompiledOf(handle);
  if (compiled == nullptr || expression == nullptr || symbol == nullptr) return std::nullopt;
  if (compiled->failed) {
    *symbol = nullptr;
    return NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION;
  }
  const char* found = Handle::As<Program>(handle)->LoweredName(expression);
  if (found == nullptr) return NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
  *symbol = found;
  return NVRTC_SUCCESS;
}

Reply GetPchStatus(const Function& /*function*/, void* handle) {
  return CompiledOf(handle) != nullptr ? NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED : Reply();
}

}  // namespace

const Tool& Nvrtc() {
  static const Tool& tool =
      *new Tool{.name = "nvrtc",
                .stem = "libnvrtc",
                .majors = {12, 13},
                .functions = {{"nvrtcCreateProgram", Handler<Create>},
                              {"nvrtcDestroyProgram", Handler<Handle::Destroy>},
                              {"nvrtcAddNameExpression", Handler<AddName>},
                              {"nvrtcCompileProgram", Handler<Compile>},
                              {"nvrtcGetLoweredName", Handler<GetLoweredName>},
                              {"nvrtcGetPCHCreateStatus", Handler<GetPchStatus>},
                              {"nvrtcGetCUBINSize", Handler<GetSize>},
                              {"nvrtcGetCUBIN", Handler<Get>},
                              {"nvrtcGetPTXSize", Handler<GetSize>},
                              {"nvrtcGetPTX", Handler<Get>},
                              {"nvrtcGetLTOIRSize", Handler<GetSize>},
                              {"nvrtcGetLTOIR", Handler<Get>},
                              {"nvrtcGetNVVMSize", Handler<GetSize>},
                              {"nvrtcGetNVVM", Handler<Get>},
                              {"nvrtcGetProgramLogSize", Handler<GetSize>},
                              {"nvrtcGetProgramLog", Handler<Get>},
                              {"nvrtcGetOptiXIRSize", Handler<GetSize>},
                              {"nvrtcGetOptiXIR", Handler<Get>},
                              {"nvrtcGetTileIRSize", Handler<GetSize>},
                              {"nvrtcGetTileIR", Handler<Get>},
                              {"nvrtcGetPCHHeapSizeRequired", PassOn},
                              {"nvrtcSetFlowCallback", PassOn},
                              {"nvrtcVersion"},
                              {"nvrtcGetErrorString"},
                              {"nvrtcGetNumSupportedArchs"},
                              {"nvrtcGetSupportedArchs"},
                              {"nvrtcGetPCHHeapSize"},
                              {"nvrtcSetPCHHeapSize"},
                              {"nvrtcGetBundledHeadersInfo"},
                              {"nvrtcInstallBundledHeaders"},
                              {"nvrtcRemoveBundledHeaders"}},
                .variables = {"NV_NVVM_VERSION", "NVRTC_APPEND_FLAGS"},
                .out_of_memory_code = NVRTC_ERROR_OUT_OF_MEMORY};
  return tool;
}

}  // namespace cujit::dropin
