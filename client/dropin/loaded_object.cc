#include "client/dropin/loaded_object.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/elf_notes.h"

namespace cujit::dropin {

LoadedObject::LoadedObject(const dl_phdr_info& info)
    : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_DYNAMIC) dynamic_ = At<const Elf64_Dyn>(base_ + segment.p_vaddr);
  }
}

std::vector<LoadedObject> LoadedObject::All() {
  std::vector<LoadedObject> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* list) {
        static_cast<std::vector<LoadedObject>*>(list)->push_back(LoadedObject(*info));
        return 0;
      },
      &objects);
  return objects;
}

std::optional<LoadedObject> LoadedObject::Of(const link_map& map) {
  for (const LoadedObject& object : All()) {
    if (object.dynamic_ == map.l_ld) return object;
  }
  return std::nullopt;
}

uint64_t LoadedObject::Value(Elf64_Sxword tag) const {
  for (const Elf64_Dyn* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The loader makes these addresses absolute, unless the dynamic section is read-only.
template <typename T>
T* LoadedObject::Table(Elf64_Sxword tag) const {
  const uint64_t address = Value(tag);
  return address == 0 ? nullptr : At<T>(address < base_ ? base_ + address : address);
}

std::string_view LoadedObject::Soname() const {
  return Value(DT_SONAME) == 0 ? "" : Table<char>(DT_STRTAB) + Value(DT_SONAME);
}

std::string_view LoadedObject::NameOf(const Elf64_Sym& symbol) const {
  return Table<char>(DT_STRTAB) + symbol.st_name;
}

std::string LoadedObject::BuildId() const {
  std::string hex;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_NOTE || !hex.empty()) continue;
    const std::string_view notes(At<char>(base_ + segment.p_vaddr), segment.p_filesz);
    for (const unsigned char byte : FindElfNote(notes, "GNU", NT_GNU_BUILD_ID))
      hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  }
  return hex;
}

std::vector<Elf64_Sym*> LoadedObject::ExportedFunctions() const {
  // The second word of this table is the number of symbols. All of NVIDIA's libraries have it.
  const auto* hash_table = Table<const Elf64_Word>(DT_HASH);
  std::vector<Elf64_Sym*> functions;
  for (Elf64_Sym& symbol :
       std::span(Table<Elf64_Sym>(DT_SYMTAB), hash_table == nullptr ? 0 : hash_table[1])) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
      functions.push_back(&symbol);
  }
  return functions;
}

std::vector<uintptr_t*> LoadedObject::Bindings() const {
  const auto table = [&](Elf64_Sxword start, Elf64_Sxword size) {
    return std::span(Table<const Elf64_Rela>(start), Value(size) / sizeof(Elf64_Rela));
  };
  std::vector<uintptr_t*> words;
  // Most relocations name no symbol, and those come first.
  for (const auto relocations :
       {table(DT_RELA, DT_RELASZ).subspan(Value(DT_RELACOUNT)), table(DT_JMPREL, DT_PLTRELSZ)}) {
    for (const Elf64_Rela& relocation : relocations) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT || type == R_X86_64_64)
        words.push_back(At<uintptr_t>(base_ + relocation.r_offset));
    }
  }
  return words;
}

int LoadedObject::ProtectionOf(const void* address) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base_;
  int protection = PROT_NONE;
  for (const Elf64_Phdr& segment : segments_) {
    const uintptr_t end = segment.p_vaddr + segment.p_memsz;
    if (offset < PageOf(segment.p_vaddr)) continue;
    // The loader has made the whole pages of this part read-only.
    if (segment.p_type == PT_GNU_RELRO && offset < PageOf(end)) return PROT_READ;
    if (segment.p_type == PT_LOAD && PageOf(offset) < end) {
      protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                   ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    }
  }
  return protection;
}

std::vector<std::span<char>> LoadedObject::Padding() const {
  std::vector<std::span<char>> ends;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const uintptr_t end = segment.p_vaddr + segment.p_memsz;
    const uintptr_t page_end = PageOf(end + kPageSize - 1);
    const bool shared = std::ranges::any_of(segments_, [&](const Elf64_Phdr& next) {
      return next.p_type == PT_LOAD && next.p_vaddr >= end && next.p_vaddr < page_end;
    });
    if (!shared) ends.emplace_back(At<char>(base_ + end), page_end - end);
  }
  return ends;
}

}  // namespace cujit::dropin
