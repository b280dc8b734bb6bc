#ifndef CUJIT_SERVER_WORKER_MEMORY_HOOKS_H_
#define CUJIT_SERVER_WORKER_MEMORY_HOOKS_H_

#include <cstddef>
#include <cstdint>

namespace cujit::worker {

// The worker defines mmap, the allocators and pthread_create itself, for the sake of these two.

// Whether the system has refused this process memory or a thread since the last call. A compiler
// may word that as an error in its input, which must not be cached.
bool TakeAllocationFailure();

// From now on, a mapping of exactly this size goes to this address if that is free.
void PlaceMapping(size_t size, uintptr_t address);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_MEMORY_HOOKS_H_
