#ifndef CUJIT_CLIENT_DROPIN_REAL_NVRTC_H_
#define CUJIT_CLIENT_DROPIN_REAL_NVRTC_H_

#include <atomic>

#include "client/common/nvrtc_search.h"

// The library that the program would have loaded but for the drop-in. Thread-safe, with no lock,
// since a caller may hold the loader's and a fork may come at any time.
namespace cujit::dropin {

// Which libnvrtc.so.MAJOR this drop-in stands for.
int Major();

// Finds it, the first time, as for code at the address `caller`. Null if there is none.
const common::NvrtcFile* LocateRealNvrtc(const void* caller = nullptr);

std::string BuiltinsPath(const common::NvrtcFile& nvrtc, int major, int minor);

// Loads it, the first time. Null if it lacks that function.
void* RealFunction(const char* name);

// Writes "cujit: " and a line to standard error.
void Say(std::string_view message);

// Sets `slot` for good, unless another thread has just done so, and gives what it holds.
template <typename T>
const T* Settle(std::atomic<const T*>& slot, T value) {
  const T* other = nullptr;
  const T* ours = new T(std::move(value));
  if (slot.compare_exchange_strong(other, ours)) return ours;
  delete ours;
  return other;
}

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_REAL_NVRTC_H_
