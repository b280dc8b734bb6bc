#ifndef CUJIT_TESTS_SUPPORT_DROP_IN_H_
#define CUJIT_TESTS_SUPPORT_DROP_IN_H_

#include <dlfcn.h>

#include <filesystem>

#include "absl/log/check.h"
#include "tests/support/daemon.h"

namespace cujit::testing {

// A drop-in of its own, loaded into this process and bound to that daemon. For Program::library.
inline void* LoadDropIn(const Daemon& daemon) {
  const std::string copy = daemon.scratch() / "libnvrtc.so.13";
  std::filesystem::copy_file(Runfile("deploy/libexec/cujit/libnvrtc.so.13"), copy);
  setenv("CUJIT_SOCKET", daemon.local_socket().c_str(), 1);
  void* library = dlopen(copy.c_str(), RTLD_NOW | RTLD_LOCAL);
  CHECK(library != nullptr) << dlerror();
  // It reads the environment at its first call.
  int count = 0;
  reinterpret_cast<int (*)(int*)>(dlsym(library, "nvrtcGetNumSupportedArchs"))(&count);
  return library;
}

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_DROP_IN_H_
