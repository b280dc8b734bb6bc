#ifndef CUJIT_TESTS_SUPPORT_SCRATCH_H_
#define CUJIT_TESTS_SUPPORT_SCRATCH_H_

#include <string>
#include <string_view>

namespace cujit::testing {

// A new folder that goes, with all it holds, when this object does.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const;

  // Writes a file in place, making its folders, and returns its path.
  std::string Write(std::string_view name, std::string_view data) const;

 private:
  std::string path_;
};

// A file's bytes. Aborts if it cannot be read.
std::string Slurp(const std::string& path);
// The content of a file of tests/data.
std::string TestData(const std::string& name);

// Bytes that do not compress; the same for the same seed.
std::string Noise(size_t size, unsigned seed);

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_SUPPORT_SCRATCH_H_
