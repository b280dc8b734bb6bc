#include "server/worker/pch_heap.h"

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <cstdint>

namespace cujit::worker {

// Far from where the kernel puts programs, libraries and stacks. It is only a hint: if it is not
// taken, the job does not get its header and is run again without.
constexpr uintptr_t kPchHeapAddress = 0x2000'0000'0000;

extern "C" {

intptr_t HookMmap(uintptr_t address, size_t size, int protection, int flags, int fd,
                  off_t offset) asm("mmap");

intptr_t HookMmap(uintptr_t address, size_t size, int protection, int flags, int fd, off_t offset) {
  if (address == 0 && size == kPchHeapSize) address = kPchHeapAddress;
  return syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

}  // extern "C"

}  // namespace cujit::worker
