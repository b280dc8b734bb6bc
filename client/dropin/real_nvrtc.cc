#include "client/dropin/real_nvrtc.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <cerrno>
#include <cstdlib>

#include "client/common/system.h"

namespace cujit::dropin {
namespace {

using common::NvrtcFile;

std::atomic<const NvrtcFile*> located;
std::atomic<void*> handle;
std::atomic<bool> complained;

std::string Soname() { return "libnvrtc.so." + std::to_string(Major()); }

template <typename T>
const T* At(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives numbers.
  return reinterpret_cast<const T*>(address);
}

// Whether an entry of that tag in the object's dynamic section names an NVRTC of our major.
bool Names(const dl_phdr_info& object, Elf64_Sxword tag) {
  for (int i = 0; i < object.dlpi_phnum; ++i) {
    if (object.dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    const auto* entries = At<Elf64_Dyn>(object.dlpi_addr + object.dlpi_phdr[i].p_vaddr);
    uintptr_t strings = 0;
    for (const Elf64_Dyn* entry = entries; entry->d_tag != DT_NULL; ++entry) {
      // The loader makes this absolute, except in the kernel's own object.
      if (entry->d_tag == DT_STRTAB)
        strings = entry->d_un.d_ptr + (entry->d_un.d_ptr < object.dlpi_addr ? object.dlpi_addr : 0);
    }
    for (const Elf64_Dyn* entry = entries; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag &&
          common::MajorOfNvrtc(At<char>(strings + entry->d_un.d_val)) == Major())
        return true;
    }
  }
  return false;
}

// The loaded objects that are a libnvrtc, and those linked with one. The program's name is empty.
struct Objects {
  std::vector<std::string> copies;
  std::vector<std::string> users;
};

Objects ListObjects() {
  Objects objects;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* context) {
        auto& list = *static_cast<Objects*>(context);
        if (Names(*object, DT_SONAME)) list.copies.emplace_back(object->dlpi_name);
        if (Names(*object, DT_NEEDED)) list.users.emplace_back(object->dlpi_name);
        return 0;
      },
      &objects);
  return objects;
}

// Its RPATH, LD_LIBRARY_PATH and its RUNPATH.
std::vector<std::string> LoaderPathOf(const std::string& object) {
  void* library = dlopen(object.empty() ? nullptr : object.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) library = dlopen(nullptr, RTLD_LAZY);
  std::vector<std::string> folders;
  if (Dl_serinfo size; dlinfo(library, RTLD_DI_SERINFOSIZE, &size) == 0) {
    std::vector<Dl_serinfo> list(size.dls_size / sizeof size + 1, size);
    const Dl_serpath* path = list.data()->dls_serpath;
    if (dlinfo(library, RTLD_DI_SERINFO, list.data()) == 0) {
      for (unsigned i = 0; i < size.dls_cnt; ++i) folders.emplace_back(path[i].dls_name);
    }
  }
  dlclose(library);
  while (!folders.empty() && common::IsDefaultLibraryFolder(folders.back())) folders.pop_back();
  return folders;
}

// Neither of Python's calls here needs its lock. /proc/self/exe would not tell a venv from its
// base.
void NotePython(common::NvrtcSearch& search) {
  auto* get_version = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetVersion"));
  if (get_version == nullptr) return;
  const std::string version = get_version();
  search.python_version = version.substr(0, version.find('.', 2));
  search.python = program_invocation_name;
  if (search.python.find('/') == std::string::npos) search.python = At<char>(getauxval(AT_EXECFN));
  auto* get_path =
      reinterpret_cast<const wchar_t* (*)()>(dlsym(RTLD_DEFAULT, "Py_GetProgramFullPath"));
  if (const wchar_t* path = get_path == nullptr ? nullptr : get_path()) {
    if (char text[PATH_MAX]; std::wcstombs(text, path, sizeof text) < sizeof text)
      search.python = text;
  }
}

std::optional<NvrtcFile> Search(const void* caller) {
  if (const std::string named(common::Variable("CUJIT_NVRTC")); !named.empty()) {
    if (std::optional<NvrtcFile> file = common::ExamineNvrtc(named); file && file->major == Major())
      return file;
  }
  const Objects objects = ListObjects();
  common::NvrtcSearch search{.majors = {Major()}};

  // A copy that the program has loaded by its path would have answered for the name too.
  for (const std::string& path : objects.copies) {
    if (std::optional<NvrtcFile> file = common::ExamineNvrtc(path)) return file;
  }
  if (!objects.users.empty()) {
    // It would have been loaded at the start, and the program may have changed folder since.
    for (const std::string& folder : LoaderPathOf(objects.users.front())) {
      if (!folder.starts_with('/'))
        search.loader_path.push_back(
            std::string(common::Variable("PWD")).append("/").append(folder));
      search.loader_path.push_back(folder);
    }
    if (std::optional<NvrtcFile> file = common::FindNvrtc(search)) return file;
  }
  Dl_info object{};
  const std::string asker =
      caller != nullptr && dladdr(caller, &object) != 0 ? object.dli_fname : "";
  search.loader_path = LoaderPathOf(asker);
  search.asks_pathfinder =
      asker.find("/cuda/") != std::string::npos || asker.find("/cupy") != std::string::npos;
  NotePython(search);
  return common::FindNvrtc(search);
}

void* Load() {
  const NvrtcFile* file = LocateRealNvrtc();
  void* library = file == nullptr ? nullptr : dlopen(file->path.c_str(), RTLD_NOW | RTLD_LOCAL);
  auto* get_version = library == nullptr
                          ? nullptr
                          : reinterpret_cast<int (*)(int*, int*)>(dlsym(library, "nvrtcVersion"));
  if (get_version == nullptr) {
    if (!complained.exchange(true))
      Say(file == nullptr
              ? "this program has no " + Soname() + " of its own. Name one with CUJIT_NVRTC."
              : "cannot load " + file->path);
    return nullptr;
  }
  // NVRTC opens its builtins by bare name, which works only if they are loaded or on the path.
  int major = 0;
  int minor = 0;
  get_version(&major, &minor);
  dlopen(BuiltinsPath(*file, major, minor).c_str(), RTLD_NOW | RTLD_LOCAL);
  return library;
}

}  // namespace

std::string BuiltinsPath(const NvrtcFile& nvrtc, int major, int minor) {
  return std::string(common::FolderOf(nvrtc.path)) + "/libnvrtc-builtins.so." +
         std::to_string(major) + "." + std::to_string(minor);
}

void Say(std::string_view message) {
  const std::string line = std::string("cujit: ").append(message).append("\n");
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

const NvrtcFile* LocateRealNvrtc(const void* caller) {
  if (const NvrtcFile* file = located) return file;
  std::optional<NvrtcFile> file = Search(caller);
  return file ? Settle(located, *std::move(file)) : nullptr;
}

void* RealFunction(const char* name) {
  if (handle == nullptr) {
    void* library = Load();
    if (library == nullptr) return nullptr;
    handle = library;
  }
  return dlsym(handle, name);
}

}  // namespace cujit::dropin
