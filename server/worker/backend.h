#ifndef CUJIT_SERVER_WORKER_BACKEND_H_
#define CUJIT_SERVER_WORKER_BACKEND_H_

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "server/worker/protocol.pb.h"

namespace cujit::worker {

// Where a job finds its attachment.
inline constexpr char kAttachmentPath[] = "/cujit/attachment";

// How a library's dealings with files differ from the usual. See VirtualFiles.
struct FileRules {
  // The outcome can hold the name of the working directory.
  bool records_folder = false;
  // Names that it stats although it has their text in memory. They are absent to `stat`, which
  // keeps them out of the manifest: an outcome does not depend on whether the source is also a
  // file.
  std::vector<std::string> in_memory;
  // Paths that start so are the real file system's.
  std::vector<std::string_view> real_prefixes;
  // Paths that start so are scratch files, which it opens once and may write.
  std::vector<std::string_view> scratch_prefixes;
  // Compilers make names unique with the process ID, and a worker runs many jobs. So each job gets
  // a random one, unless the library needs it to find itself in /proc.
  bool needs_real_pid = false;
};

// One tool's library, loaded in a worker. For the worker's main thread only.
class Backend {
 public:
  virtual ~Backend() = default;

  // Its build ID and version and, if `measure`, what it accepts.
  virtual Library Describe(bool measure) = 0;

  // What must happen before the file system turns virtual.
  virtual absl::Status Prepare() { return absl::OkStatus(); }

  virtual FileRules RulesFor(const v1::Action& action) const = 0;
  virtual Result Run(const Job& job) = 0;
};

template <typename Strings>
std::vector<const char*> CStrings(const Strings& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

// Calls one of the GetXSize and GetX pairs that these libraries have. Text loses its NUL.
template <typename Handle, typename GetSize, typename Get>
std::string Fetch(Handle handle, GetSize get_size, Get get, bool text) {
  size_t size = 0;
  if (get_size(handle, &size) != 0 || size == 0) return "";
  std::string bytes(size, '\0');
  if (get(handle, bytes.data()) != 0) return "";
  while (text && bytes.ends_with('\0')) bytes.pop_back();
  return bytes;
}

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_BACKEND_H_
