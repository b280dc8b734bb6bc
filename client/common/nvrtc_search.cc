#include "client/common/nvrtc_search.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "base/elf_notes.h"
#include "client/common/python_sites.h"
#include "client/common/system.h"

namespace cujit::common {
namespace {

using Paths = std::vector<std::string>;

constexpr std::string_view kStem = "libnvrtc.so.";
constexpr std::string_view kDefaultFolders[] = {"/lib/x86_64-linux-gnu",
                                                "/usr/lib/x86_64-linux-gnu",
                                                "/lib64",
                                                "/usr/lib64",
                                                "/lib",
                                                "/usr/lib"};

template <typename T>
bool ReadAt(int fd, uint64_t offset, T* data, size_t size = sizeof(T)) {
  return pread(fd, data, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

std::string Hex(std::string_view bytes) {
  std::string hex;
  for (const unsigned char byte : bytes)
    hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return hex;
}

// All its segments of notes, one after another. Nothing unless it is an ELF file for this machine.
std::optional<std::string> NotesOf(const std::string& path) {
  constexpr size_t kLargestNotes = 1 << 16;
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  Elf64_Ehdr header;
  if (!ReadAt(fd.get(), 0, &header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_machine != EM_X86_64)
    return std::nullopt;
  std::string all;
  for (int i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    if (!ReadAt(fd.get(), header.e_phoff + i * sizeof segment, &segment) ||
        segment.p_type != PT_NOTE || segment.p_filesz > kLargestNotes)
      continue;
    std::string notes(segment.p_filesz, '\0');
    if (ReadAt(fd.get(), segment.p_offset, notes.data(), notes.size())) all += notes;
  }
  return all;
}

// The paths that /etc/ld.so.cache lists for a library, best first.
Paths InLoaderCache(std::string_view name) {
  struct Entry {
    int32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused[3];
  };
  constexpr size_t kCountOffset = 20;
  constexpr size_t kEntriesOffset = 48;
  const std::string file = TextOf("/etc/ld.so.cache");
  const std::string_view cache =
      std::string_view(file).substr(std::min(file.find("glibc-ld.so.cache1.1"), file.size()));
  const auto text_at = [&](uint32_t offset) {
    return offset < cache.size() ? std::string_view(&cache[offset]) : "";
  };
  Paths paths;
  uint32_t count = 0;
  if (cache.size() >= kEntriesOffset) std::memcpy(&count, &cache[kCountOffset], sizeof count);
  for (size_t at = kEntriesOffset; count-- > 0 && at + sizeof(Entry) <= cache.size();
       at += sizeof(Entry)) {
    Entry entry;
    std::memcpy(&entry, &cache[at], sizeof entry);
    if (text_at(entry.name) == name) paths.emplace_back(text_at(entry.path));
  }
  return paths;
}

Paths LibraryFolders(std::initializer_list<std::string_view> roots) {
  Paths folders;
  for (const std::string_view root : roots) {
    if (!root.empty())
      folders.insert(folders.end(), {std::string(root) + "/lib64", std::string(root) + "/lib"});
  }
  return folders;
}

}  // namespace

bool IsDefaultLibraryFolder(std::string_view folder) {
  return std::ranges::find(kDefaultFolders, folder) != std::end(kDefaultFolders);
}

int MajorOfNvrtc(std::string_view file_name) {
  const size_t version = file_name.find(".so.");
  const bool is_nvrtc =
      file_name.starts_with("libnvrtc.") ||
      (file_name.starts_with("libnvrtc-") && !file_name.starts_with("libnvrtc-builtins"));
  return is_nvrtc && version != std::string_view::npos
             ? static_cast<int>(
                   std::strtol(std::string(file_name.substr(version + 4)).c_str(), nullptr, 10))
             : 0;
}

std::string BuildIdOf(const std::string& path) {
  return Hex(FindElfNote(NotesOf(path).value_or(""), "GNU", NT_GNU_BUILD_ID));
}

std::optional<NvrtcFile> ExamineNvrtc(const std::string& path) {
  const std::string real = RealPath(path);
  const int major = MajorOfNvrtc(real.substr(real.rfind('/') + 1));
  const std::optional<std::string> notes = major == 0 ? std::nullopt : NotesOf(real);
  if (!notes || !FindElfNote(*notes, kDropInNoteOwner, 1).empty()) return std::nullopt;
  return NvrtcFile{path.starts_with('/') ? path : real, major,
                   Hex(FindElfNote(*notes, "GNU", NT_GNU_BUILD_ID))};
}

std::optional<NvrtcFile> FindNvrtc(const NvrtcSearch& search) {
  std::optional<NvrtcFile> found;
  // Within one step, every folder is tried for a major before the next major.
  const auto step = [&](const auto& paths_of) {
    for (const int major : search.majors) {
      for (const std::string& path :
           found ? Paths() : paths_of(major, std::string(kStem) + std::to_string(major))) {
        if (!found) found = ExamineNvrtc(path);
      }
    }
  };
  const auto in = [](Paths folders, const std::string& name) {
    for (std::string& folder : folders) folder.append("/").append(name);
    return folders;
  };
  const auto python_steps = [&] {
    if (search.python.empty() || found) return;
    const Paths sites = PythonSites(search.python, search.python_version);
    step([&](int major, const std::string& name) {
      return in(sites, "nvidia/" + (major == 12 ? "cuda_nvrtc" : "cu" + std::to_string(major)) +
                           "/lib/" + name);
    });
    step([&](int, const std::string& name) {
      return in(LibraryFolders({Variable("CONDA_PREFIX")}), name);
    });
  };
  if (search.asks_pathfinder) python_steps();
  step([&](int, const std::string& name) {
    Paths paths = in(search.loader_path, name);
    for (const Paths& more :
         {InLoaderCache(name), in({std::begin(kDefaultFolders), std::end(kDefaultFolders)}, name)})
      paths.insert(paths.end(), more.begin(), more.end());
    return paths;
  });
  if (!search.asks_pathfinder) python_steps();
  step([&](int, const std::string& name) {
    return in(LibraryFolders({Variable("CUDA_PATH"), Variable("CUDA_HOME"), "/usr/local/cuda"}),
              name);
  });
  return found;
}

}  // namespace cujit::common
