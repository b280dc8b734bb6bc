// The compiler programs that are served, each in a file of its own. To add one, write its function,
// and add it to the tables in tools.cc and compiler_names.h.
#ifndef CUJIT_CLIENT_LAUNCHER_TOOLS_H_
#define CUJIT_CLIENT_LAUNCHER_TOOLS_H_

#include <optional>
#include <variant>

#include "client/dropin/refusal.h"
#include "client/launcher/invocation.h"

namespace cujit::launcher {

// A compile that can be cached, or why the program must run as it is.
using Reading = std::variant<Invocation, dropin::Refusal>;

// For a word of the command line that rules caching out.
inline dropin::Refusal RefuseWord(const std::string& word) {
  return {dropin::kFlags, "cujit cannot cache a compile with " + word};
}

// `tool` is what ToolOfProgram has said.
Reading ReadCommandLine(std::string_view tool, const Program& program);

Reading ReadNvcc(const Program& program);
Reading ReadPtxas(const Program& program);
Reading ReadGcc(const Program& program);
Reading ReadClang(const Program& program);

// Notes what a flag of gcc's or clang's means for caching. False if it rules that out.
bool NoteHostFlag(std::string_view flag, Invocation& invocation);

// Whether a program is one whose every input the tracer sees. `argument` is its first.
bool IsPartOfACompiler(const std::string& path, std::string_view argument);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_TOOLS_H_
