#include "server/worker/memory_hooks.h"

#include <gtest/gtest.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>
#include <functional>
#include <map>

namespace cujit::worker {
namespace {

bool Freed(void* block) {
  const bool granted = block != nullptr;
  std::free(block);
  return granted;
}

bool RunsAThread(size_t stack_size) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  pthread_t thread = 0;
  const auto nothing = [](void* argument) { return argument; };
  return pthread_create(&thread, &attributes, nothing, nullptr) == 0 &&
         pthread_join(thread, nullptr) == 0;
}

TEST(MemoryHooks, NoteEveryWayOfBeingRefusedMemoryOrAThread) {
  const std::map<std::string, std::function<bool(size_t)>> ways = {
      {"malloc", [](size_t size) { return Freed(std::malloc(size)); }},
      {"calloc", [](size_t size) { return Freed(std::calloc(1, size)); }},
      {"realloc", [](size_t size) { return Freed(std::realloc(nullptr, size)); }},
      {"memalign", [](size_t size) { return Freed(memalign(64, size)); }},
      {"aligned_alloc", [](size_t size) { return Freed(std::aligned_alloc(64, size)); }},
      {"posix_memalign",
       [](size_t size) {
         void* block = nullptr;
         return posix_memalign(&block, 64, size) == 0 && Freed(block);
       }},
      {"mmap",
       [](size_t size) {
         void* mapping = mmap(nullptr, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
         return mapping != MAP_FAILED && munmap(mapping, size) == 0;
       }},
      {"pthread_create", RunsAThread}};
  for (const auto& [name, is_granted] : ways) {
    SCOPED_TRACE(name);
    EXPECT_TRUE(is_granted(size_t{1} << 20));
    EXPECT_FALSE(TakeAllocationFailure());
    EXPECT_FALSE(is_granted(size_t{1} << 60));
    EXPECT_TRUE(TakeAllocationFailure());
  }
}

}  // namespace
}  // namespace cujit::worker
