#ifndef CUJIT_CLIENT_DROPIN_LIBRARY_H_
#define CUJIT_CLIENT_DROPIN_LIBRARY_H_

#include <link.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/dropin/refusal.h"

// What the three compiler libraries have in common: each of their functions leads first to a
// handler, which answers the call or lets it go on to the real function.
namespace cujit::dropin {

class Library;
using Word = uintptr_t;

// A result code, or nothing if the real function is to answer.
using Reply = std::optional<int>;

// One function of one loaded library.
struct Function {
  // Its stub in the library jumps through this first word.
  void (*entry)();
  Library& library;
  // Without the release that some of nvJitLink's names end in.
  std::string name;
  Word real;
  // Null if NVIDIA does not document it.
  Reply (*handler)(const Function&, const Word* arguments);
};

// Makes a handler of `Reply Typed(const Function&, the real function's parameters...)`.
template <auto Typed>
Reply Handler(const Function& function, const Word* arguments) {
  return [&]<typename... Parameters>(Reply (*)(const Function&, Parameters...)) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): they are what was in the registers.
      return Typed(function, (Parameters)arguments[I]...);
    }(std::index_sequence_for<Parameters...>());
  }(Typed);
}

// The handler of a function that takes a handle, and that only the real library can answer.
inline Reply PassOn(const Function& /*function*/, const Word* /*arguments*/) {
  return std::nullopt;
}

// What is particular to one of the libraries.
struct Tool {
  struct Row {
    std::string_view name;
    // Null for a function that takes no handle, which is left as it is.
    decltype(Function::handler) handler;
  };

  // As in `cujit run --only`.
  std::string_view name;
  // Its soname is `stem`.so.MAJOR, or where a wheel has renamed it `stem`-HASH.so.MAJOR.
  std::string_view stem;
  std::vector<int> majors;
  // Every documented function.
  std::vector<Row> functions;
  // The variables that change what it does.
  std::vector<const char*> variables;
  int out_of_memory_code;
};

// One compiler library that the program has loaded. It is never destroyed. Thread-safe.
class Library {
 public:
  // Stands before the library's functions, and says whether it could. The loader's lock must be
  // held.
  static bool Attach(const Tool& tool, const link_map& map);

  const Tool& tool() const { return tool_; }
  const std::string& path() const { return path_; }
  const std::string& build_id() const { return build_id_; }

  // Calls the real function of that name, which must exist.
  template <typename... Arguments>
  int Call(std::string_view name, Arguments... arguments) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is from the symbol table.
    return reinterpret_cast<int (*)(Arguments...)>(real_.find(name)->second)(arguments...);
  }
  // dlopen, with the search path that the library's own call would have.
  void* OpenAsItWould(const char* name) const;

  // Has a reason if one of the tool's variables is set.
  Refusal CheckEnvironment() const;
  // The program may have been given private functions, which would not know the drop-in's handles.
  std::atomic<bool> has_shared_private_functions = false;
  // Whatever the tool has found out about this library, once, and needs again.
  std::atomic<const void*> findings = nullptr;

 private:
  Library(const Tool& tool, std::string path, std::string build_id)
      : tool_(tool), path_(std::move(path)), build_id_(std::move(build_id)) {}

  const Tool& tool_;
  const std::string path_;
  const std::string build_id_;
  std::map<std::string, Word, std::less<>> real_;
  std::list<Function> functions_;
  Word caller_inside_ = 0;
  const Library* earlier_ = nullptr;
};

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_LIBRARY_H_
