#include "tests/support/scratch.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "absl/log/check.h"
#include "base/files.h"
#include "tests/support/paths.h"

namespace cujit::testing {

namespace fs = std::filesystem;

Scratch::Scratch() {
  const std::string base = GetEnv("TEST_TMPDIR");
  path_ = fs::canonical(base.empty() ? fs::temp_directory_path() : fs::path(base)) / "cujit-XXXXXX";
  PCHECK(mkdtemp(path_.data()) != nullptr);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::operator/(std::string_view name) const { return fs::path(path_) / name; }

std::string Scratch::Write(std::string_view name, std::string_view data) const {
  const fs::path path = *this / name;
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  CHECK(file << data << std::flush) << path;
  return path;
}

std::string Slurp(const std::string& path) {
  absl::StatusOr<std::string> data = ReadFile(path);
  CHECK_OK(data);
  return *std::move(data);
}

std::string TestData(const std::string& name) { return Slurp(Runfile("tests/data/" + name)); }

std::string Noise(size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

}  // namespace cujit::testing
