#include "base/kernel_names.h"

#include <algorithm>
#include <charconv>
#include <cstring>

namespace cujit {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
// A kernel's name comes within so many bytes of what announces it.
constexpr size_t kReach = 1000;
constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";

// What follows the first `mark`. Empty if there is none.
std::string_view After(std::string_view mark, std::string_view code) {
  // Many times faster than find, where a binary is full of the mark's first byte.
  const void* found = memmem(code.data(), code.size(), mark.data(), mark.size());
  if (found == nullptr) return "";
  return code.substr(static_cast<const char*>(found) - code.data() + mark.size(), kReach);
}

// "a::b" for _ZN1a1bIfEEvPT_. A real demangler is not safe on a stranger's bytes.
std::string Unmangled(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::string(symbol);
  const bool nested = symbol.starts_with("_ZN");
  std::string name;
  std::string_view rest = symbol.substr(nested ? 3 : 2);
  for (size_t size = 0; name.empty() || nested; rest.remove_prefix(size)) {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), size);
    rest.remove_prefix(end - rest.data());
    if (error != std::errc() || size > rest.size()) break;
    name.append(name.empty() ? "" : "::").append(rest.substr(0, size));
  }
  return name.empty() ? std::string(symbol) : name;
}

// The first name before a parenthesis that is no attribute, as __launch_bounds__ is.
std::string_view FunctionIn(std::string_view declaration) {
  for (size_t open = 0; (open = declaration.find('(', open + 1)) != kNowhere;) {
    std::string_view name = declaration.substr(0, open);
    name = name.substr(0, name.find_last_not_of(" \t\r\n") + 1);
    name.remove_prefix(name.find_last_not_of(kNameLetters) + 1);
    if (!name.empty() && !name.starts_with("__")) return name;
  }
  return "";
}

}  // namespace

std::string_view ChosenFileName(std::string_view path) {
  constexpr size_t kShortestHash = 16;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const bool is_hash =
      std::min(name.find_first_not_of("0123456789abcdef"), name.size()) >= kShortestHash;
  return is_hash || name.starts_with("default_program") || name.starts_with('<') ? "" : name;
}

std::string FirstKernelIn(std::string_view code) {
  // A cubin has such a section for each kernel's parameters.
  for (const std::string_view mark : {".nv.constant0.", ".entry "}) {
    if (const std::string_view rest = After(mark, code); !rest.empty())
      return Unmangled(rest.substr(0, rest.find_first_not_of(kNameLetters)));
  }
  const std::string_view kernel = FunctionIn(After("__global__", code));
  return std::string(kernel.empty() ? FunctionIn(After("__device__", code)) : kernel);
}

}  // namespace cujit
