#ifndef CUJIT_CLIENT_LAUNCHER_PREPROCESSED_H_
#define CUJIT_CLIENT_LAUNCHER_PREPROCESSED_H_
#include <set>
#include <string>
#include <string_view>

namespace cujit::launcher {

// What a preprocessor has printed.
struct Preprocessed {
  explicit Preprocessed(std::string_view text);

  // Whether it does more than print __PRETTY_FUNCTION__, where clang names a lambda by its path.
  bool UsesFunctionNames() const;

  // Without the line markers.
  std::string code;
  // Those that use std::source_location or __builtin_FILE, which are expanded later than __FILE__.
  std::set<std::string> files_that_ask_for_their_names;
  // As a default argument these give the caller's name, which any but a well-known library's
  // function may compute with.
  bool may_ask_for_any_name = false;
};

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_PREPROCESSED_H_
