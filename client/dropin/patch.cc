#include "client/dropin/patch.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace cujit::dropin {

uintptr_t Patch::AddCode(std::string_view code) {
  for (std::span<char>& room : room_) {
    if (room.size() < code.size()) continue;
    const auto address = reinterpret_cast<uintptr_t>(room.data());
    writes_.push_back({room.data(), std::string(code)});
    pages_[PageOf(address)] |= PROT_READ | PROT_EXEC;
    room = room.subspan(code.size());
    return address;
  }
  fits_ = false;
  return 0;
}

void Patch::AddWord(const LoadedObject& object, uint64_t* place, uint64_t value) {
  writes_.push_back({place, std::string(reinterpret_cast<const char*>(&value), sizeof value)});
  pages_[PageOf(reinterpret_cast<uintptr_t>(place))] |= object.ProtectionOf(place);
}

void Patch::Redirect(Elf64_Sym& symbol, uintptr_t address) {
  moved_[library_.base() + symbol.st_value] = address;
  AddWord(library_, &symbol.st_value, address - library_.base());
}

bool Patch::Apply() {
  if (!fits_ || moved_.empty()) return false;
  // What was loaded together with the library has been bound already, but has not run either.
  for (const LoadedObject& object : LoadedObject::All()) {
    if (object.base() == library_.base()) continue;
    for (uintptr_t* word : object.Bindings()) {
      uintptr_t bound = 0;
      std::memcpy(&bound, word, sizeof bound);
      if (bound >= moved_.begin()->first && bound <= moved_.rbegin()->first &&
          moved_.contains(bound))
        AddWord(object, word, moved_.at(bound));
    }
  }
  const auto protect = [](uintptr_t page, int protection) {
    return mprotect(At<void>(page), kPageSize, protection) == 0;
  };
  const bool writable = std::ranges::all_of(
      pages_, [&](const auto& page) { return protect(page.first, page.second | PROT_WRITE); });
  for (const Write& write : writes_) {
    if (writable) std::memcpy(write.place, write.bytes.data(), write.bytes.size());
  }
  for (const auto& [page, protection] : pages_) protect(page, protection);
  return writable;
}

}  // namespace cujit::dropin
