#ifndef CUJIT_TESTS_SUPPORT_FAKE_DRIVER_H_
#define CUJIT_TESTS_SUPPORT_FAKE_DRIVER_H_

#include <filesystem>
#include <string>

#include "base/files.h"
#include "tests/support/paths.h"
#include "tests/support/scratch.h"

namespace cujit::testing {

// An installed copy of fake_cuda.cc, which describes `settings`.
class FakeDriver {
 public:
  explicit FakeDriver(std::string_view settings) {
    std::filesystem::copy_file(Runfile("tests/support/libfake_cuda.so"), path());
    folder_.Write("libcuda.so.1.conf", settings);
  }

  std::string path() const { return folder_ / "libcuda.so.1"; }
  // A line "init" for each start of the driver, and "context" for each GPU context.
  std::string Events() const { return ReadFile(path() + ".log").value_or(""); }

 private:
  Scratch folder_;
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_FAKE_DRIVER_H_
