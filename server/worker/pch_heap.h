#ifndef CUJIT_SERVER_WORKER_PCH_HEAP_H_
#define CUJIT_SERVER_WORKER_PCH_HEAP_H_

#include <cstddef>

namespace cujit::worker {

// A precompiled header is an image of NVRTC's PCH heap, and is refused where that heap has another
// address. The worker defines mmap itself, and puts a mapping of this size at one address in every
// process. Nothing else is fixed, so a pointer out of the heap would crash and not mislead.
inline constexpr size_t kPchHeapSize = (size_t{640} << 20) + (3 << 16);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_PCH_HEAP_H_
