#ifndef CUJIT_SERVER_FORMATS_ELF_H_
#define CUJIT_SERVER_FORMATS_ELF_H_

#include <elf.h>

#include <string_view>
#include <vector>

#include "base/status.h"

namespace cujit::formats {

// The `e_machine` of a cubin.
inline constexpr uint16_t kCudaMachine = 190;

// A 64-bit little-endian ELF file whose tables all lie within it. Views into the caller's bytes.
class Elf {
 public:
  struct Section {
    std::string_view name;
    std::string_view data;
    Elf64_Shdr header;
  };
  struct Symbol {
    std::string_view name;
    Elf64_Sym entry;
  };

  static absl::StatusOr<Elf> Parse(std::string_view bytes);

  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Section>& sections() const { return sections_; }
  // Null if there is none.
  const Section* FindSection(std::string_view name) const;
  // In table order.
  absl::StatusOr<std::vector<Symbol>> Symbols() const;

 private:
  Elf64_Ehdr header_{};
  std::vector<Section> sections_;
};

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_ELF_H_
