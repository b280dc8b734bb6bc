#include "server/formats/elf.h"

#include <algorithm>

#include "server/formats/bytes.h"

namespace cujit::formats {
namespace {

absl::StatusOr<std::string_view> StringAt(std::string_view table, uint64_t offset) {
  const size_t end = table.find('\0', offset);
  if (end == std::string_view::npos)
    return Rejection("it is damaged: a name lies outside its table");
  return table.substr(offset, end - offset);
}

// Like SHT_NOBITS, a cubin's global, local, shared and reserved shared memory has a size but no
// bytes.
bool HasNoBytes(const Elf64_Ehdr& file, const Elf64_Shdr& section) {
  const uint32_t type = section.sh_type;
  return type == SHT_NULL || type == SHT_NOBITS ||
         (file.e_machine == kCudaMachine &&
          (type == SHT_LOPROC + 0x07 || type == SHT_LOPROC + 0x09 || type == SHT_LOPROC + 0x0a ||
           type == SHT_LOPROC + 0x15));
}

template <typename Row>
bool HasRowsOf(const Elf::Section& table) {
  return table.header.sh_entsize == sizeof(Row) && table.data.size() % sizeof(Row) == 0;
}

template <typename Row>
absl::Status CheckRelocations(const Elf::Section& table, const std::vector<Elf::Section>& all) {
  if (!HasRowsOf<Row>(table) || table.header.sh_info >= all.size())
    return Rejection("it is damaged: a table of relocations is malformed");
  // Not by sh_link, which CUDA 12.0 gets wrong when there is line information.
  const auto found = std::ranges::find(all, uint32_t{SHT_SYMTAB},
                                       [](const Elf::Section& s) { return s.header.sh_type; });
  const uint64_t symbols = found == all.end() ? 0 : found->data.size() / sizeof(Elf64_Sym);
  for (size_t offset = 0; offset < table.data.size(); offset += sizeof(Row)) {
    const uint64_t symbol = ELF64_R_SYM(Read<Row>(table.data, offset, "")->r_info);
    if (symbol != STN_UNDEF && symbol >= symbols)
      return Rejection("it is damaged: a relocation names a symbol that is not there");
  }
  return absl::OkStatus();
}

// nvJitLink trusts these sizes and indexes. It is given only relocatable files.
absl::Status CheckReferences(const Elf::Section& section, const std::vector<Elf::Section>& all) {
  const Elf64_Shdr& header = section.header;
  if (header.sh_link >= all.size())
    return Rejection("it is damaged: a section refers to one that is not there");
  if ((header.sh_addralign & (header.sh_addralign - 1)) != 0)
    return Rejection("it is damaged: a section's alignment is not a power of two");
  if (header.sh_type == SHT_REL) return CheckRelocations<Elf64_Rel>(section, all);
  if (header.sh_type == SHT_RELA) return CheckRelocations<Elf64_Rela>(section, all);
  if (header.sh_type != SHT_SYMTAB) return absl::OkStatus();
  if (!HasRowsOf<Elf64_Sym>(section))
    return Rejection("it is damaged: its symbol table is malformed");
  for (size_t offset = 0; offset < section.data.size(); offset += sizeof(Elf64_Sym)) {
    const uint16_t home = Read<Elf64_Sym>(section.data, offset, "")->st_shndx;
    if (home >= all.size() && home < SHN_LORESERVE)
      return Rejection("it is damaged: a symbol lies in a section that is not there");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Elf> Elf::Parse(std::string_view bytes) {
  Elf elf;
  CUJIT_ASSIGN_OR_RETURN(elf.header_, Read<Elf64_Ehdr>(bytes, 0, "the ELF header"));
  const Elf64_Ehdr& header = elf.header_;
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      header.e_shentsize != sizeof(Elf64_Shdr)) {
    return Rejection("it is not a 64-bit little-endian ELF file with sections");
  }
  CUJIT_RETURN_IF_ERROR(Slice(bytes, header.e_phoff, uint64_t{header.e_phnum} * header.e_phentsize,
                              "the program header table")
                            .status());

  // A count or an index too large for its field is kept in section 0.
  CUJIT_ASSIGN_OR_RETURN(const auto first,
                         Read<Elf64_Shdr>(bytes, header.e_shoff, "the section table"));
  const uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size;
  const uint64_t names = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first.sh_link;
  for (uint64_t i = 0; i < count; ++i) {
    Section section;
    CUJIT_ASSIGN_OR_RETURN(
        section.header,
        Read<Elf64_Shdr>(bytes, header.e_shoff + i * sizeof(Elf64_Shdr), "the section table"));
    if (!HasNoBytes(header, section.header)) {
      CUJIT_ASSIGN_OR_RETURN(section.data, Slice(bytes, section.header.sh_offset,
                                                 section.header.sh_size, "a section"));
    }
    elf.sections_.push_back(section);
  }
  if (names >= count) return Rejection("it is damaged: it has no table of section names");
  for (Section& section : elf.sections_) {
    CUJIT_ASSIGN_OR_RETURN(section.name,
                           StringAt(elf.sections_[names].data, section.header.sh_name));
    if (header.e_type == ET_REL) CUJIT_RETURN_IF_ERROR(CheckReferences(section, elf.sections_));
  }
  return elf;
}

const Elf::Section* Elf::FindSection(std::string_view name) const {
  for (const Section& section : sections_) {
    if (section.name == name) return &section;
  }
  return nullptr;
}

absl::StatusOr<std::vector<Elf::Symbol>> Elf::Symbols() const {
  std::vector<Symbol> symbols;
  const Section* table = FindSection(".symtab");
  if (table == nullptr) return symbols;
  if (table->header.sh_link >= sections_.size()) {
    return Rejection("it is damaged: its symbols have no names");
  }
  for (size_t offset = 0; offset < table->data.size(); offset += sizeof(Elf64_Sym)) {
    CUJIT_ASSIGN_OR_RETURN(const auto entry, Read<Elf64_Sym>(table->data, offset, "a symbol"));
    CUJIT_ASSIGN_OR_RETURN(const auto name,
                           StringAt(sections_[table->header.sh_link].data, entry.st_name));
    symbols.push_back({name, entry});
  }
  return symbols;
}

}  // namespace cujit::formats
