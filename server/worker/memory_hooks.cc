#include "server/worker/memory_hooks.h"

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <atomic>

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

// A sanitizer has these functions of its own, and needs them before any of ours can run.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// The labels give these the C library's names without clashing with its declarations.
extern "C" {

intptr_t HookMmap(uintptr_t address, size_t size, int protection, int flags, int fd,
                  off_t offset) asm("mmap");
void* HookMalloc(size_t size) asm("malloc");
void* HookCalloc(size_t count, size_t size) asm("calloc");
void* HookRealloc(void* block, size_t size) asm("realloc");
void* RealMalloc(size_t size) asm("__libc_malloc");
void* RealCalloc(size_t count, size_t size) asm("__libc_calloc");
void* RealRealloc(void* block, size_t size) asm("__libc_realloc");

intptr_t HookMmap(uintptr_t address, size_t size, int protection, int flags, int fd, off_t offset) {
  if (address == 0 && size == placed_size) address = placed_address;
  const intptr_t mapping = syscall(SYS_mmap, address, size, protection, flags, fd, offset);
  if (mapping == -1 && fd < 0) refused = true;
  return mapping;
}

static void* Noted(void* block, size_t size) {
  if (block == nullptr && size != 0) refused = true;
  return block;
}

void* HookMalloc(size_t size) { return Noted(RealMalloc(size), size); }
void* HookCalloc(size_t count, size_t size) { return Noted(RealCalloc(count, size), size); }
void* HookRealloc(void* block, size_t size) { return Noted(RealRealloc(block, size), size); }

}  // extern "C"

#endif

}  // namespace cujit::worker
