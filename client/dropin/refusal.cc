#include "client/dropin/refusal.h"

namespace cujit::dropin {

std::string Refusal::InWords() const {
  static constexpr const char* kWords[] = {
      "",
      "no daemon was there",
      "the daemon did not answer",
      "the daemon had no room for it, or no worker in time",
      "the daemon lacks this build of the library",
      "the compile failed",
      "an option writes a file or prints",
      "its environment rules caching out",
      "the program made a call that only the real library can answer",
      "one of its files is not a plain file, or cannot be read or replaced",
      "the program uses a function that NVIDIA does not document, as cuDNN does",
      "only in calls that are not one compile, such as links and version checks",
      "it ran a program or touched a file in a way that cannot be followed",
      "it read the time, as for __TIME__",
      "a file changed during the compile"};
  static_assert(std::size(kWords) == kFallbackCount);
  return detail.empty() ? kWords[reason] : detail;
}

}  // namespace cujit::dropin
