#ifndef CUJIT_CLIENT_COMMON_NVRTC_SEARCH_H_
#define CUJIT_CLIENT_COMMON_NVRTC_SEARCH_H_

#include <optional>
#include <string>
#include <vector>

namespace cujit::common {

// Every drop-in carries an ELF note of this owner, so that none is taken for the real library.
inline constexpr char kDropInNoteOwner[] = "cujit";

struct NvrtcFile {
  std::string path;
  int major = 0;
  // In hex. Empty if it has none.
  std::string build_id;
};

// libnvrtc.so.MAJOR, or a copy that a wheel has renamed to libnvrtc-HASH.so.MAJOR; else 0.
int MajorOfNvrtc(std::string_view file_name);

// Nothing unless `path` is a real libnvrtc.so.MAJOR, by its name and its ELF header.
std::optional<NvrtcFile> ExamineNvrtc(const std::string& path);

// The GNU build ID of an ELF file, in hex. Empty if it has none.
std::string BuildIdOf(const std::string& path);

// What decides which NVRTC a program loads.
struct NvrtcSearch {
  // In order of preference.
  std::vector<int> majors;
  // Empty unless it is a Python program.
  std::string python;
  std::string python_version;
  // Where the loader looks before its cache.
  std::vector<std::string> loader_path;
  // False if it asks the loader by itself, and not cuda.pathfinder. Python's places then come
  // later.
  bool asks_pathfinder = true;
};

// In cuda.pathfinder's order: site-packages and CONDA_PREFIX for Python, the loader's path, cache
// and default folders, CUDA_HOME and CUDA_PATH, and last /usr/local/cuda.
std::optional<NvrtcFile> FindNvrtc(const NvrtcSearch& search);

// Whether the loader searches that folder by default, after its cache.
bool IsDefaultLibraryFolder(std::string_view folder);

}  // namespace cujit::common

#endif  // CUJIT_CLIENT_COMMON_NVRTC_SEARCH_H_
