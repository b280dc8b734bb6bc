#ifndef CUJIT_CLIENT_DROPIN_PROGRAM_H_
#define CUJIT_CLIENT_DROPIN_PROGRAM_H_

#include <nvrtc.h>

#include "client/dropin/messages.h"
#include "client/dropin/real_nvrtc.h"

namespace cujit::dropin {

// Calls the real library's function of that name.
template <typename... Arguments>
nvrtcResult CallReal(const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<nvrtcResult (*)(Arguments...)>(RealFunction(name));
  return function == nullptr ? NVRTC_ERROR_INTERNAL_ERROR : function(arguments...);
}

// What an nvrtcProgram of the drop-in's points to. It follows the usual course (create, add names,
// compile once, read the results) by itself. Any other call goes to a real program, made when first
// needed, which takes over for good unless the daemon has already given a result.
class Program {
 public:
  explicit Program(Source source) : source_(std::move(source)) {}
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  // Null for a null handle, or one that the real library has made.
  static Program* Of(nvrtcProgram handle);
  nvrtcProgram handle() { return reinterpret_cast<nvrtcProgram>(this); }

  // False if the real program must take it.
  bool AddName(const char* expression);
  nvrtcResult Compile(int count, const char* const* flags);

  // Null unless the daemon's result stands.
  const Compiled* compiled() const { return compiled_ && !compiled_again_ ? &*compiled_ : nullptr; }
  // Null if that result has none. Good for the life of the program.
  const char* LoweredName(std::string_view expression) const;

  // The handle to give the real library in place of `handle`.
  static nvrtcProgram Real(nvrtcProgram handle);

 private:
  static constexpr uint64_t kMark = 0xc0de'7469'6a75'63ff;

  const uint64_t mark_ = kMark;
  Source source_;
  std::vector<std::string> flags_;  // Of the daemon's compile.
  std::optional<Compiled> compiled_;
  bool compiled_again_ = false;
  nvrtcProgram real_ = nullptr;
};

// nvrtcCompileProgram by the real library, counted as a fallback for `reason`, if there is one.
nvrtcResult CompileLocally(nvrtcProgram handle, int count, const char* const* flags,
                           Fallback reason);

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_PROGRAM_H_
