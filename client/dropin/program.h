#ifndef CUJIT_CLIENT_DROPIN_PROGRAM_H_
#define CUJIT_CLIENT_DROPIN_PROGRAM_H_

#include "client/dropin/handle.h"
#include "client/dropin/serve.h"

namespace cujit::dropin {

// Stands for an nvrtcProgram. The usual course is to create it, add names, compile once and read
// the results.
class Program : public Handle {
 public:
  Program(Library& library, Source source) : library_(library), source_(std::move(source)) {}
  ~Program() override;

  // False if the real program must take it.
  bool AddName(const char* expression);
  int Compile(int count, const char* const* flags);
  // Null unless the daemon's result stands.
  const Compiled* compiled() const { return compiled_ && real_ == nullptr ? &*compiled_ : nullptr; }
  // Null if that result has none. Good for the life of the program.
  const char* LoweredName(std::string_view expression) const;

  void* TakeOver() override;

 private:
  // As Serve.
  std::optional<Unserved> CompileInDaemon(const std::vector<std::string_view>& flags);
  int CompileLocally(Unserved why, int count, const char* const* flags);

  Library& library_;
  Source source_;
  // Of the daemon's compile.
  std::vector<std::string> flags_;
  std::optional<Compiled> compiled_;
  void* real_ = nullptr;
};

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_PROGRAM_H_
