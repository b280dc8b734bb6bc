#ifndef CUJIT_BASE_ELF_NOTES_H_
#define CUJIT_BASE_ELF_NOTES_H_

#include <elf.h>

#include <cstring>
#include <string_view>

namespace cujit {

// The content of the note of that owner and type in a PT_NOTE segment; empty if there is none.
inline std::string_view FindElfNote(std::string_view notes, std::string_view owner, uint32_t type) {
  const auto padded = [](size_t size) { return (size + 3) & ~size_t{3}; };
  for (Elf64_Nhdr note; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const size_t start = sizeof note + padded(note.n_namesz);
    if (start + padded(note.n_descsz) > notes.size()) break;
    if (note.n_type == type && notes.substr(sizeof note, note.n_namesz).starts_with(owner))
      return notes.substr(start, note.n_descsz);
    notes.remove_prefix(start + padded(note.n_descsz));
  }
  return {};
}

}  // namespace cujit

#endif  // CUJIT_BASE_ELF_NOTES_H_
