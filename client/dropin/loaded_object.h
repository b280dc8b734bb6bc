#ifndef CUJIT_CLIENT_DROPIN_LOADED_OBJECT_H_
#define CUJIT_CLIENT_DROPIN_LOADED_OBJECT_H_

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cujit::dropin {

// A program or a shared library as the loader has laid it out in memory. It is good for as long as
// that stays loaded.
class LoadedObject {
 public:
  static std::vector<LoadedObject> All();
  static std::optional<LoadedObject> Of(const link_map& map);

  uintptr_t base() const { return base_; }
  std::string_view Soname() const;
  // The GNU build ID in hex, which is that of the code in memory whatever has become of the file.
  // Empty if it has none.
  std::string BuildId() const;

  // The rows of its dynamic symbol table, from which the loader binds others to it.
  std::vector<Elf64_Sym*> ExportedFunctions() const;
  std::string_view NameOf(const Elf64_Sym& symbol) const;
  // Each word into which the loader has written, or will write, the address of a symbol.
  std::vector<uintptr_t*> Bindings() const;

  // PROT_READ and so on.
  int ProtectionOf(const void* address) const;
  // The unused ends of the last pages of its read-only segments.
  std::vector<std::span<char>> Padding() const;

 private:
  explicit LoadedObject(const dl_phdr_info& info);
  // 0 if the dynamic section has no such entry.
  uint64_t Value(Elf64_Sxword tag) const;
  template <typename T>
  T* Table(Elf64_Sxword tag) const;

  uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
  const Elf64_Dyn* dynamic_ = nullptr;
};

// The loader gives addresses as numbers.
template <typename T>
T* At(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline constexpr uintptr_t kPageSize = 4096;
inline uintptr_t PageOf(uintptr_t address) { return address & ~(kPageSize - 1); }

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_LOADED_OBJECT_H_
