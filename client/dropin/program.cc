#include "client/dropin/program.h"

#include <dlfcn.h>
#include <nvrtc.h>

#include "base/kernel_names.h"
#include "client/common/system.h"
#include "client/dropin/loaded_object.h"
#include "client/dropin/settings.h"

namespace cujit::dropin {
namespace {

// At its first compile NVRTC loads its builtins by name, and they are part of its build. They are
// loaded here just as it would, so that they are there for a later compile of its own, by when the
// program may no longer be able to open them. Null if they cannot be.
const NvrtcDetails* DetailsOf(Library& library) {
  if (const void* known = library.findings) return static_cast<const NvrtcDetails*>(known);
  int major = 0;
  int minor = 0;
  library.Call("nvrtcVersion", &major, &minor);
  const std::string version = std::to_string(major) + "." + std::to_string(minor);
  void* builtins = library.OpenAsItWould(("libnvrtc-builtins.so." + version).c_str());
  const link_map* map = nullptr;
  if (builtins == nullptr || dlinfo(builtins, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0)
    return nullptr;
  const std::optional<LoadedObject> object = LoadedObject::Of(*map);
  if (!object || object->BuildId().empty()) return nullptr;
  return &Settle(library.findings, new NvrtcDetails{version, object->BuildId()});
}

// The daemon drops this flag, but NVRTC fails if it names no folder.
bool NamesAbsentPchFolder(const std::vector<std::string_view>& flags) {
  return std::ranges::any_of(
      common::ValuesOfFlag(flags, {"--pch-dir", "-pch-dir"}),
      [](const std::string& folder) { return access((folder + "/.").c_str(), F_OK) != 0; });
}

}  // namespace

Program::~Program() {
  if (real_ != nullptr) library_.Call("nvrtcDestroyProgram", &real_);
}

void* Program::TakeOver() {
  if (real_ != nullptr ||
      library_.Call("nvrtcCreateProgram", &real_, source_.text.c_str(), source_.name.c_str(),
                    static_cast<int>(source_.header_names.size()),
                    Pointers(source_.header_texts).data(),
                    Pointers(source_.header_names).data()) != NVRTC_SUCCESS)
    return real_;
  for (const std::string& expression : source_.name_expressions)
    library_.Call("nvrtcAddNameExpression", real_, expression.c_str());
  if (compiled_) {
    CountFallback(kUnusualCall);
    CompileLocally(
        {.refusal = {kUnusualCall}, .seconds_repeated = compiled_->provenance.compile_seconds},
        static_cast<int>(flags_.size()), Pointers(flags_).data());
  }
  return real_;
}

bool Program::AddName(const char* expression) {
  if (real_ != nullptr || compiled_ || expression == nullptr || *expression == '\0') return false;
  source_.name_expressions.emplace_back(expression);
  return true;
}

int Program::CompileLocally(Unserved why, int count, const char* const* flags) {
  const std::string_view file = ChosenFileName(source_.name);
  const LocalCompile timed(library_, std::move(why),
                           file.empty() ? FirstKernelIn(source_.text) : std::string(file));
  return library_.Call("nvrtcCompileProgram", real_, count, flags);
}

std::optional<Unserved> Program::CompileInDaemon(const std::vector<std::string_view>& flags) {
  const NvrtcDetails* details = DetailsOf(library_);
  const std::string here = common::WorkingDirectory();
  if (Refusal refusal = library_.CheckEnvironment(); refusal.reason != kNoFallback)
    return Refuse(std::move(refusal));
  if (details == nullptr) return Refuse({kNoToolkit, "its libnvrtc-builtins cannot be loaded"});
  if (NamesAbsentPchFolder(flags)) return Refuse({kFlags, "--pch-dir names no folder"});
  if (here.empty()) return Refuse({kRefusedPath, "the working directory has gone"});
  const auto take = [&](std::string_view reply) {
    compiled_ = DecodeCompiled(reply);
    if (compiled_ && !compiled_->failed &&
        compiled_->lowered_names.size() != source_.name_expressions.size())
      compiled_.reset();
    return compiled_ ? Served{kNoFallback, compiled_->provenance} : Served{kCompileFailed};
  };
  return Serve({.request = EncodeCompile({.source = source_,
                                          .folder_absent = common::FolderIsAbsent(source_.name, ""),
                                          .flags = flags,
                                          .details = *details,
                                          .context = ContextOf(library_, here)}),
                .library = library_,
                .take = std::ref(take),
                .roots = [&] { return common::RootsOf(source_.name, flags); }});
}

int Program::Compile(int count, const char* const* flags) {
  std::optional<Unserved> unserved = real_ != nullptr || compiled_ || !IsWhole(flags, count)
                                         ? Refuse({kUnusualCall})
                                         : CompileInDaemon({flags, flags + count});
  if (!unserved) {
    flags_.assign(flags, flags + count);
    return compiled_->failed ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
  }
  TakeOver();
  return CompileLocally(*std::move(unserved), count, flags);
}

const char* Program::LoweredName(std::string_view expression) const {
  const auto found = std::ranges::find(source_.name_expressions, expression);
  if (compiled() == nullptr || found == source_.name_expressions.end()) return nullptr;
  return compiled_->lowered_names[found - source_.name_expressions.begin()].c_str();
}

}  // namespace cujit::dropin
