// NVRTC's functions. The .map files say which of them each drop-in exports.

#include <algorithm>
#include <new>

#include "client/dropin/daemon.h"
#include "client/dropin/program.h"

// The first call tells which code is asking, and so whose library path applies.
#define CUJIT_NOTE_CALLER() cujit::dropin::LocateRealNvrtc(__builtin_return_address(0))

namespace {

using cujit::dropin::CallReal;
using cujit::dropin::Compiled;
using cujit::dropin::NvrtcFacts;
using cujit::dropin::Program;

template <typename Body>
nvrtcResult Guarded(const Body& body) noexcept {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return NVRTC_ERROR_OUT_OF_MEMORY;
  }
}

template <typename... Arguments>
nvrtcResult PassOn(const char* name, nvrtcProgram handle, Arguments... arguments) {
  return Guarded([&] { return CallReal(name, Program::Real(handle), arguments...); });
}

const Compiled* CompiledOf(nvrtcProgram handle) {
  return Program::Of(handle) == nullptr ? nullptr : Program::Of(handle)->compiled();
}

// One of a program's outputs. Text ends in a NUL even when it is empty. A null `member` is an
// output that the daemon's results never have.
struct Output {
  std::string Compiled::* member;
  bool text;

  std::string_view In(const Compiled& compiled) const {
    return member == nullptr ? ""
                             : std::string_view((compiled.*member).c_str(),
                                                (compiled.*member).size() + (text ? 1 : 0));
  }
};

nvrtcResult GetSize(const char* name, nvrtcProgram handle, size_t* size, Output output) {
  const Compiled* compiled = CompiledOf(handle);
  if (compiled == nullptr || size == nullptr) return PassOn(name, handle, size);
  *size = output.In(*compiled).size();
  return NVRTC_SUCCESS;
}

nvrtcResult Get(const char* name, nvrtcProgram handle, char* bytes, Output output) {
  const Compiled* compiled = CompiledOf(handle);
  if (compiled == nullptr || bytes == nullptr) return PassOn(name, handle, bytes);
  std::ranges::copy(output.In(*compiled), bytes);
  return NVRTC_SUCCESS;
}

// Answers from what the daemon knows of the real library, so that it need not be loaded.
template <typename... Arguments>
nvrtcResult FromFacts(const char* name, const auto& give, Arguments*... arguments) {
  return Guarded([&] {
    const NvrtcFacts* facts =
        ((arguments != nullptr) && ...) ? cujit::dropin::FactsFromDaemon() : nullptr;
    if (facts == nullptr) return CallReal(name, arguments...);
    give(*facts);
    return NVRTC_SUCCESS;
  });
}

}  // namespace

#define CUJIT_OUTPUT(Name, member, text)                              \
  nvrtcResult nvrtcGet##Name##Size(nvrtcProgram prog, size_t* size) { \
    return GetSize(__func__, prog, size, {member, text});             \
  }                                                                   \
  nvrtcResult nvrtcGet##Name(nvrtcProgram prog, char* bytes) {        \
    return Get(__func__, prog, bytes, {member, text});                \
  }

// For a function that takes no program, and whose signature is undocumented or newer than the
// header: twelve words cover its arguments, and those it lacks are never looked at.
using Word = uintptr_t;
#define CUJIT_BLIND(name)                                                                    \
  Word name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j,  \
            Word k, Word l) {                                                                \
    CUJIT_NOTE_CALLER();                                                                     \
    auto* real = reinterpret_cast<decltype(&(name))>(cujit::dropin::RealFunction(__func__)); \
    return real == nullptr ? Word{NVRTC_ERROR_INTERNAL_ERROR}                                \
                           : real(a, b, c, d, e, f, g, h, i, j, k, l);                       \
  }

extern "C" {

CUJIT_OUTPUT(CUBIN, &Compiled::cubin, false)
CUJIT_OUTPUT(PTX, &Compiled::ptx, true)
CUJIT_OUTPUT(LTOIR, &Compiled::ltoir, false)
CUJIT_OUTPUT(NVVM, &Compiled::ltoir, false)
CUJIT_OUTPUT(ProgramLog, &Compiled::log, true)
CUJIT_OUTPUT(OptiXIR, nullptr, false)
CUJIT_OUTPUT(TileIR, nullptr, false)

// NOLINTBEGIN(bugprone-reserved-identifier): NVIDIA's names.
CUJIT_BLIND(__nvrtcCPEx)  // It creates a program, which is then the real library's throughout.
CUJIT_BLIND(__nvrtcNvvmHandle)
// NOLINTEND(bugprone-reserved-identifier)
CUJIT_BLIND(nvrtcGetBundledHeadersInfo)
CUJIT_BLIND(nvrtcInstallBundledHeaders)
CUJIT_BLIND(nvrtcRemoveBundledHeaders)

const char* nvrtcGetErrorString(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return "NVRTC_SUCCESS";
  if (result == NVRTC_ERROR_COMPILATION) return "NVRTC_ERROR_COMPILATION";
  CUJIT_NOTE_CALLER();
  auto* real =
      reinterpret_cast<decltype(&nvrtcGetErrorString)>(cujit::dropin::RealFunction(__func__));
  return real == nullptr ? "NVRTC_ERROR_INTERNAL_ERROR" : real(result);
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  CUJIT_NOTE_CALLER();
  return FromFacts(
      __func__,
      [&](const NvrtcFacts& facts) {
        std::tie(*major, *minor) = std::pair(facts.major, facts.minor);
      },
      major, minor);
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  CUJIT_NOTE_CALLER();
  return FromFacts(
      __func__, [&](const NvrtcFacts& facts) { *count = static_cast<int>(facts.archs.size()); },
      count);
}

nvrtcResult nvrtcGetSupportedArchs(int* archs) {
  CUJIT_NOTE_CALLER();
  return FromFacts(
      __func__, [&](const NvrtcFacts& facts) { std::ranges::copy(facts.archs, archs); }, archs);
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* prog, const char* text, const char* name, int count,
                               const char* const* texts, const char* const* names) {
  CUJIT_NOTE_CALLER();
  const auto is_whole = [&](const char* const* list) {
    return count == 0 || (list != nullptr && std::count(list, list + count, nullptr) == 0);
  };
  if (prog == nullptr || text == nullptr || count < 0 || !is_whole(texts) || !is_whole(names))
    return CallReal(__func__, prog, text, name, count, texts, names);
  return Guarded([&] {
    std::vector<std::string_view> sorted(names, names + count);
    std::ranges::sort(sorted);
    if (std::ranges::adjacent_find(sorted) != sorted.end() || (count > 0 && sorted[0].empty()))
      return CallReal("nvrtcCreateProgram", prog, text, name, count, texts, names);
    *prog =
        (new Program(
             {text, name == nullptr ? "" : name, {names, names + count}, {texts, texts + count}}))
            ->handle();
    return NVRTC_SUCCESS;
  });
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* prog) {
  const Program* program = prog == nullptr ? nullptr : Program::Of(*prog);
  if (program == nullptr) return CallReal(__func__, prog);
  delete program;
  *prog = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram prog, const char* expression) {
  return Guarded([&] {
    Program* program = Program::Of(prog);
    if (CompiledOf(prog) != nullptr && expression != nullptr)
      return NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION;
    return program != nullptr && program->AddName(expression)
               ? NVRTC_SUCCESS
               : PassOn("nvrtcAddNameExpression", prog, expression);
  });
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int count, const char* const* flags) {
  return Guarded([&] {
    Program* program = Program::Of(prog);
    return program != nullptr
               ? program->Compile(count, flags)
               : cujit::dropin::CompileLocally(prog, count, flags, cujit::dropin::kUnusualCall);
  });
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram prog, const char* expression, const char** symbol) {
  if (CompiledOf(prog) == nullptr || expression == nullptr || symbol == nullptr)
    return PassOn(__func__, prog, expression, symbol);
  if (CompiledOf(prog)->failed) {
    *symbol = nullptr;
    return NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION;
  }
  const char* found = Program::Of(prog)->LoweredName(expression);
  if (found == nullptr) return NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
  *symbol = found;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPCHCreateStatus(nvrtcProgram prog) {
  return CompiledOf(prog) != nullptr ? NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED : PassOn(__func__, prog);
}

nvrtcResult nvrtcGetPCHHeapSizeRequired(nvrtcProgram prog, size_t* size) {
  return PassOn(__func__, prog, size);
}

nvrtcResult nvrtcGetPCHHeapSize(size_t* size) {
  CUJIT_NOTE_CALLER();
  return CallReal(__func__, size);
}

nvrtcResult nvrtcSetPCHHeapSize(size_t size) {
  CUJIT_NOTE_CALLER();
  return CallReal(__func__, size);
}

nvrtcResult nvrtcSetFlowCallback(nvrtcProgram prog, int (*callback)(void*, void*), void* payload) {
  return PassOn(__func__, prog, callback, payload);
}

}  // extern "C"
