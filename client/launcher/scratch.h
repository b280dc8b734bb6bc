#ifndef CUJIT_CLIENT_LAUNCHER_SCRATCH_H_
#define CUJIT_CLIENT_LAUNCHER_SCRATCH_H_
#include <string>

#include "client/launcher/places.h"

namespace cujit::launcher {

// The folder for the temporary files of one compile, in TMPDIR. It goes with this object.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // Empty if it could not be made.
  const std::string& path() const { return path_; }
  // Where preprocessed text belongs that the compile does not leave by itself.
  std::string preprocessed() const;

  // Pins the places that matter, to judge by the files that were kept of the compile's steps.
  void PinPlaces(const Invocation& invocation, Places& places, bool by_clang) const;

 private:
  std::string path_;
};

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_SCRATCH_H_
