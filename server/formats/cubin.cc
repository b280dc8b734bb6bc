#include "server/formats/cubin.h"

#include "server/formats/bytes.h"

namespace cujit::formats {
namespace {

// NVIDIA documents none of these; formats_test holds each to what the compilers write.
constexpr int kFirstNewAbi = 8;
constexpr uint32_t kOldAbiSpecificFlag = 0x800;
constexpr uint32_t kNewAbiSpecificFlag = 0x8;
constexpr uint8_t kSpecificAttribute = 0x09;  // In .nv.compat.
constexpr uint8_t kCudaObjectType = 13;       // A variable in relocatable code.

// The word after `marker` in the note that records the command line of the tool.
std::string_view ToolNote(const Elf& elf, std::string_view marker) {
  const Elf::Section* note = elf.FindSection(".note.nv.tkinfo");
  const size_t at = note == nullptr ? std::string_view::npos : note->data.find(marker);
  if (at == std::string_view::npos) return {};
  const std::string_view rest = note->data.substr(at + marker.size());
  return rest.substr(0, rest.find_first_of(std::string_view(", \0", 3)));
}

Target NewAbiTarget(const Elf& elf) {
  const uint32_t flags = elf.header().e_flags;
  Target target{.sm = static_cast<int>((flags >> 8) & 0xff)};
  bool specific = (flags & kNewAbiSpecificFlag) != 0;
  VisitAttributes(elf.FindSection(".nv.compat"), [&](uint8_t attribute, uint16_t value, auto) {
    if (attribute == kSpecificAttribute) specific = (value & 0xff) != 0;
  });
  if (specific) {
    target.features = Target::kSpecific;
  } else if (ToolNote(elf, "-arch ").ends_with('f')) {
    target.features = Target::kFamily;
  }
  return target;
}

}  // namespace

void VisitAttributes(
    const Elf::Section* section,
    absl::FunctionRef<void(uint8_t attribute, uint16_t value, std::string_view data)> visit) {
  struct Header {
    uint8_t format;
    uint8_t attribute;
    uint16_t value;  // For a sized record, the size of the data that follows.
  };
  constexpr uint8_t kSized = 4;
  if (section == nullptr) return;
  for (size_t offset = 0; offset + sizeof(Header) <= section->data.size();) {
    const Header header = *Read<Header>(section->data, offset, "");
    offset += sizeof header;
    const size_t size = header.format == kSized ? header.value : 0;
    visit(header.attribute, header.value, section->data.substr(offset, size));
    offset += size;
  }
}

bool LooksLikeCubin(std::string_view bytes) {
  return bytes.starts_with(ELFMAG) &&
         Read<uint16_t>(bytes, offsetof(Elf64_Ehdr, e_machine), "").value_or(0) == kCudaMachine;
}

absl::StatusOr<Image> ReadCubin(std::string_view bytes) {
  CUJIT_ASSIGN_OR_RETURN(const Elf elf, Elf::Parse(bytes));
  CUJIT_RETURN_IF_ERROR(elf.Symbols().status());
  Image image = DescribeCubin(elf);
  image.bytes = bytes;
  return image;
}

bool IsKernel(const Elf64_Sym& symbol) {
  constexpr uint8_t kKernelFlag = 0x10;
  return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kKernelFlag) != 0;
}

Image DescribeCubin(const Elf& elf) {
  const Elf64_Ehdr& header = elf.header();
  Image image{.kind = v1::KIND_CUBIN, .linkable = header.e_type == ET_REL};
  if (header.e_ident[EI_ABIVERSION] >= kFirstNewAbi) {
    image.target = NewAbiTarget(elf);
    image.release = Version::Parse(ToolNote(elf, "release "));
  } else {
    const bool specific = (header.e_flags & kOldAbiSpecificFlag) != 0;
    image.target = {static_cast<int>(header.e_flags & 0xff),
                    specific ? Target::kSpecific : Target::kPortable};
    const int release = static_cast<int>(header.e_version & 0xffff);
    image.release = {release / 10, release % 10};
  }
  return image;
}

absl::StatusOr<std::vector<Symbol>> CubinSymbols(std::string_view bytes) {
  CUJIT_ASSIGN_OR_RETURN(const Elf elf, Elf::Parse(bytes));
  CUJIT_ASSIGN_OR_RETURN(const std::vector<Elf::Symbol> table, elf.Symbols());
  std::vector<Symbol> symbols;
  for (const auto& [name, entry] : table) {
    const int type = ELF64_ST_TYPE(entry.st_info);
    const int binding = ELF64_ST_BIND(entry.st_info);
    if (type != STT_FUNC && type != STT_OBJECT && type != kCudaObjectType) continue;
    Symbol symbol{.name = std::string(name), .type = Symbol::kVariable};
    if (type == STT_FUNC) symbol.type = IsKernel(entry) ? Symbol::kKernel : Symbol::kFunction;
    if (entry.st_shndx == SHN_UNDEF) {
      // Dynamic shared memory is always undefined.
      constexpr uint8_t kSpaceMask = 0xe0;
      constexpr uint8_t kSharedSpace = 0x40;
      if (binding != STB_GLOBAL || (entry.st_other & kSpaceMask) == kSharedSpace) continue;
      symbol.binding = Symbol::kUndefined;
    } else if (binding != STB_LOCAL) {
      symbol.binding = binding == STB_WEAK ? Symbol::kWeak : Symbol::kGlobal;
    }
    symbols.push_back(std::move(symbol));
  }
  return symbols;
}

}  // namespace cujit::formats
