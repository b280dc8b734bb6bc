#ifndef CUJIT_TESTS_SUPPORT_DROP_IN_H_
#define CUJIT_TESTS_SUPPORT_DROP_IN_H_

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "absl/log/check.h"
#include "tests/support/daemon.h"

namespace cujit::testing {

// Loads a copy of a compiler library into this process, behind a drop-in that is
// bound to that daemon. The library that the test is linked with stays as it is, to be the oracle.
inline void* LoadDropIn(const Daemon& daemon, const std::string& library) {
  const auto load_copy = [&](const std::filesystem::path& file) {
    const std::string copy = daemon.scratch() / file.filename().native();
    std::filesystem::copy_file(file, copy, std::filesystem::copy_options::skip_existing);
    void* handle = dlopen(copy.c_str(), RTLD_NOW | RTLD_LOCAL);
    CHECK(handle != nullptr) << dlerror();
    return handle;
  };
  setenv("CUJIT_SOCKET", daemon.local_socket().c_str(), 1);
  void* drop_in = load_copy(Runfile("deploy/libexec/cujit/libcujit_dropin.so"));
  void* real = load_copy(library);
  const link_map* map = nullptr;
  dlinfo(real, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  reinterpret_cast<void (*)(const link_map*)>(dlsym(drop_in, "cujit_attach"))(map);
  return real;
}

// The file of the library that this program is linked with, by one of its functions.
inline std::string LibraryOf(const char* function) {
  Dl_info info{};
  CHECK(dladdr(dlsym(RTLD_DEFAULT, function), &info) != 0) << function;
  return info.dli_fname;
}

// For Program::library.
inline void* LoadDropIn(const Daemon& daemon) {
  const std::filesystem::path nvrtc = LibraryOf("nvrtcVersion");
  const std::string builtins = "libnvrtc-builtins.so.13.0";
  std::filesystem::copy_file(nvrtc.parent_path() / builtins, daemon.scratch() / builtins);
  return LoadDropIn(daemon, nvrtc);
}

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_DROP_IN_H_
