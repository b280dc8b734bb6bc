#include "server/worker/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <span>
#include <string_view>

#include "absl/strings/escaping.h"
#include "base/elf_notes.h"
#include "cache/digest.h"

namespace cujit::worker {
namespace {

std::string Identify(const dl_phdr_info& image) {
  const std::span segments(image.dlpi_phdr, image.dlpi_phnum);
  const auto contents = [&](const Elf64_Phdr& segment) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    return std::string_view(reinterpret_cast<const char*>(image.dlpi_addr + segment.p_vaddr),
                            segment.p_filesz);
  };
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    if (const std::string_view id = FindElfNote(contents(segment), "GNU", NT_GNU_BUILD_ID);
        !id.empty())
      return std::string(id);
  }
  std::string hash;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0) {
      hash = cache::FastHash(contents(segment), hash);
    }
  }
  return hash;
}

}  // namespace

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return absl::NotFoundError(dlerror());
  return SharedLibrary(handle);
}

std::string SharedLibrary::BuildId() const {
  struct Search {
    link_map* wanted = nullptr;
    std::string id;
  } search;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&search.wanted));
  dl_iterate_phdr(
      [](dl_phdr_info* image, size_t, void* context) {
        auto& state = *static_cast<Search*>(context);
        if (image->dlpi_addr != state.wanted->l_addr) return 0;
        state.id = Identify(*image);
        return 1;
      },
      &search);
  return absl::BytesToHexString(search.id);
}

void* SharedLibrary::Find(const std::string& name) const { return dlsym(handle_, name.c_str()); }

}  // namespace cujit::worker
