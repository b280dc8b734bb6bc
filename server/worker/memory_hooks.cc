#include "server/worker/memory_hooks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace cujit::worker {
namespace {

constinit std::atomic<bool> refused = false;
constinit std::atomic<size_t> placed_size = 0;
constinit std::atomic<uintptr_t> placed_address = 0;

}  // namespace

bool TakeAllocationFailure() { return refused.exchange(false); }

void PlaceMapping(size_t size, uintptr_t address) {
  placed_address = address;
  placed_size = size;
}

// The labels give these the C library's names without clashing with its declarations.
extern "C" {

intptr_t HookMmap(uintptr_t address, size_t size, int protection, int flags, int fd,
                  off_t offset) asm("mmap");

intptr_t HookMmap(uintptr_t address, size_t size, int protection, int flags, int fd, off_t offset) {
  if (address == 0 && size == placed_size) address = placed_address;
  const intptr_t mapping = syscall(SYS_mmap, address, size, protection, flags, fd, offset);
  if (mapping == -1 && fd < 0) refused = true;
  return mapping;
}

// AddressSanitizer must have these to itself.
#ifndef __SANITIZE_ADDRESS__

void* HookMalloc(size_t size) asm("malloc");
void* HookCalloc(size_t count, size_t size) asm("calloc");
void* HookRealloc(void* block, size_t size) asm("realloc");
void* HookMemalign(size_t alignment, size_t size) asm("memalign");
void* HookAlignedAlloc(size_t alignment, size_t size) asm("aligned_alloc");
int HookPosixMemalign(void** block, size_t alignment, size_t size) asm("posix_memalign");
int HookPthreadCreate(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                      void* argument) asm("pthread_create");
void* RealMemalign(size_t alignment, size_t size) asm("__libc_memalign");
void* RealMalloc(size_t size) asm("__libc_malloc");
void* RealCalloc(size_t count, size_t size) asm("__libc_calloc");
void* RealRealloc(void* block, size_t size) asm("__libc_realloc");

static void* Noted(void* block, size_t size) {
  if (block == nullptr && size != 0) refused = true;
  return block;
}

void* HookMalloc(size_t size) { return Noted(RealMalloc(size), size); }
void* HookCalloc(size_t count, size_t size) { return Noted(RealCalloc(count, size), size); }
void* HookRealloc(void* block, size_t size) { return Noted(RealRealloc(block, size), size); }
void* HookMemalign(size_t alignment, size_t size) {
  return Noted(RealMemalign(alignment, size), size);
}
void* HookAlignedAlloc(size_t alignment, size_t size) { return HookMemalign(alignment, size); }

int HookPosixMemalign(void** block, size_t alignment, size_t size) {
  static auto* const real =
      reinterpret_cast<decltype(&posix_memalign)>(dlsym(RTLD_NEXT, "posix_memalign"));
  const int error = real(block, alignment, size);
  if (error == ENOMEM) refused = true;
  return error;
}

int HookPthreadCreate(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                      void* argument) {
  static auto* const real =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  const int error = real(thread, attributes, run, argument);
  if (error != 0) refused = true;
  return error;
}

#endif

}  // extern "C"

}  // namespace cujit::worker
