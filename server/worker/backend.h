#ifndef CUJIT_SERVER_WORKER_BACKEND_H_
#define CUJIT_SERVER_WORKER_BACKEND_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "server/worker/protocol.pb.h"

namespace cujit::worker {

// One vendor library, loaded in a worker. For the worker's main thread only.
class Backend {
 public:
  virtual ~Backend() = default;

  // Its build ID and version and, if `measure`, what it accepts.
  virtual Library Describe(bool measure) = 0;

  // What must happen before the file system turns virtual.
  virtual absl::Status Prepare() { return absl::OkStatus(); }

  virtual JobResult Run(const Job& job) = 0;
};

// From CUDA 12.9, NVRTC and nvJitLink start the driver for a cache of their own unless told not
// to. The flag changes no output, and older releases refuse it.
inline constexpr int kFirstVersionWithCache = 12090;

// Where a job that has a precompiled header finds it.
inline constexpr char kPchPath[] = "/cujit/pch/prefix.pch";

template <typename Strings>
std::vector<const char*> CStrings(const Strings& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

// Calls one of the GetXSize and GetX pairs that all these libraries have. Text loses its NUL.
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
