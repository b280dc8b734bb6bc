// The drop-in's one export, which preload.c calls for each compiler library that is loaded.

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <new>

#include "client/common/run_log.h"
#include "client/common/system.h"
#include "client/dropin/patch.h"
#include "client/dropin/serve.h"
#include "client/dropin/settings.h"
#include "client/dropin/tools.h"

namespace cujit::dropin {
namespace {

// 0 unless it is a name of that tool's library.
int MajorOf(const Tool& tool, std::string_view name) {
  const size_t version = name.find(".so.");
  const std::string_view stem = name.substr(0, std::min(version, name.find('-')));
  if (version == std::string_view::npos || stem != tool.stem ||
      name.starts_with("libnvrtc-builtins"))
    return 0;
  return static_cast<int>(std::strtol(std::string(name.substr(version + 4)).c_str(), nullptr, 10));
}

// If CUJIT_NVRTC names another NVRTC of the same major version, that one answers for this.
bool GiveWayToNamedNvrtc(const link_map& map, const LoadedObject& object, int major) {
  const std::string path(common::Variable("CUJIT_NVRTC"));
  const std::string real = path.empty() ? "" : common::RealPath(path);
  if (MajorOf(Nvrtc(), common::LastName(real)) != major) return false;
  void* named = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const link_map* named_map = nullptr;
  if (named == nullptr || dlinfo(named, RTLD_DI_LINKMAP, static_cast<void*>(&named_map)) != 0 ||
      named_map == &map)
    return false;
  dlopen(common::BuiltinsBeside(path, major).c_str(), RTLD_NOW | RTLD_LOCAL);
  Patch patch(object);
  for (Elf64_Sym* symbol : object.ExportedFunctions()) {
    const std::string name(object.NameOf(*symbol));
    void* function = name.find("nvrtc") == std::string::npos ? nullptr : dlsym(named, name.c_str());
    if (function != nullptr) patch.Redirect(*symbol, reinterpret_cast<Word>(function));
  }
  return patch.Apply();
}

void Attach(const link_map& map) {
  const std::optional<LoadedObject> object = LoadedObject::Of(map);
  if (!object) return;
  Settings::Get();
  for (const Tool* tool : {&Nvrtc(), &NvJitLink(), &Nvvm()}) {
    const int major = MajorOf(*tool, object->Soname());
    if (major == 0) continue;
    const bool is_known = std::ranges::count(tool->majors, major) > 0;
    if (is_known && tool == &Nvrtc() && GiveWayToNamedNvrtc(map, *object, major)) return;
    if (!IsChosen(tool->name)) {
      LogEvent(common::kDeclined, *tool, kLeftOut);
    } else if (is_known && Library::Attach(*tool, map)) {
      LogEvent(common::kLoaded, *tool);
    } else {
      LogEvent(common::kDeclined, *tool,
               std::string(is_known ? "cujit cannot attach to "
                                    : "cujit does not know the release of ") +
                   map.l_name);
    }
  }
}

}  // namespace
}  // namespace cujit::dropin

extern "C" void cujit_attach(const link_map* library) {
  const int programs_errno = errno;
  try {
    cujit::dropin::Attach(*library);
  } catch (const std::bad_alloc&) {
    return;  // The library stays as it is.
  }
  errno = programs_errno;
}
