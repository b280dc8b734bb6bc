#ifndef CUJIT_CLIENT_DROPIN_PATCH_H_
#define CUJIT_CLIENT_DROPIN_PATCH_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "client/dropin/loaded_object.h"

namespace cujit::dropin {

// Changes to a library that the loader has just loaded, and whose code has not yet run. They are
// made in this process's memory, all of them or none. The library stays the one that the program
// has loaded, with its own handle, names and versions.
class Patch {
 public:
  explicit Patch(const LoadedObject& library) : library_(library), room_(library.Padding()) {}

  // Puts machine code where the library has room, so that dladdr and dlopen take it for the
  // library's own. Gives its address, or 0 if there is no room.
  uintptr_t AddCode(std::string_view code);
  // Whoever asks for the symbol gets `address`, and so does whoever has been bound to it already.
  void Redirect(Elf64_Sym& symbol, uintptr_t address);
  // False, with nothing changed, if there was no room or the system forbids it.
  bool Apply();

 private:
  struct Write {
    void* place;
    std::string bytes;
  };

  void AddWord(const LoadedObject& object, uint64_t* place, uint64_t value);

  const LoadedObject library_;
  std::vector<std::span<char>> room_;
  bool fits_ = true;
  std::vector<Write> writes_;
  // Each page that is written to, with the protection that it is to have afterwards.
  std::map<uintptr_t, int> pages_;
  // From the old address of each function to its new one.
  std::map<uintptr_t, uintptr_t> moved_;
};

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_PATCH_H_
