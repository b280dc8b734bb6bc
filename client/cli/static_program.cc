#include "client/cli/static_program.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/unique_fd.h"

namespace cujit::cli {

bool IsStatic(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto read = [&](auto& value, uint64_t offset) {
    return pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
  };
  Elf64_Ehdr header{};
  if (!read(header, 0) ||
      std::string_view(reinterpret_cast<char*>(header.e_ident), SELFMAG) != ELFMAG)
    return false;
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    if (read(segment, header.e_phoff + i * sizeof segment) && segment.p_type == PT_INTERP)
      return false;
  }
  return true;
}

}  // namespace cujit::cli
