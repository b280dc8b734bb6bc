// Builds run in random folders, and the same package lies under many prefixes. So in the key, the
// manifest and the logs each such place stands as "<place N>". A place whose name may have reached
// the output is pinned, and the result then serves only those who have it under the same name.
#ifndef CUJIT_CLIENT_LAUNCHER_PLACES_H_
#define CUJIT_CLIENT_LAUNCHER_PLACES_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "client/launcher/invocation.h"

namespace cujit::launcher {

class Places {
 public:
  // A text that has this in it cannot be told from one with a place.
  static constexpr std::string_view kMark = "<place ";

  explicit Places(const Invocation& invocation);

  // For the key: how the places lie in each other, with links resolved.
  const std::string& shape() const { return shape_; }
  size_t size() const { return places_.size(); }
  const std::string& operator[](size_t index) const { return places_[index].path; }
  bool has_folders() const { return !places_.empty() && places_.back().is_folder; }
  const std::set<size_t>& pinned() const { return pinned_; }

  bool IsAPlace(std::string_view path) const;

  // The path with the place that it lies in replaced, if there is one.
  std::string Hide(std::string_view path) const;
  // The same for every path in a log. It pins a place that it is not sure of.
  std::string HideInLog(std::string_view log);
  // The same wherever a text has a place's full path.
  std::string HideEverywhere(std::string text) const;
  // The reverse of those.
  std::string Show(std::string_view text) const;

  void PinAll();
  void PinFolders();
  void Pin(std::string_view path);
  // Pins the folders in `folder`. If a compiler searches there, it may reach them by their names.
  void PinWithin(std::string_view folder, bool itself = true);
  // Pins the places that a text or a binary names. PTX spells strings as lists of numbers.
  void PinNamedIn(std::string_view text, bool as_ptx_too = false);
  // A compiler may copy a string by instructions that each hold eight of its bytes. Once all such
  // pieces of a folder's name have been seen in machine code, that folder is pinned.
  void PinPiecesIn(std::string_view machine_code);
  // Pins the folders that preprocessed text names, unless only as what a message prints. Such a
  // name is whole in the output if it is there at all, whereas sizeof(__FILE__) leaves no trace.
  void PinUsedIn(std::string_view preprocessed, bool by_clang);

 private:
  struct Place {
    std::string path;
    bool is_folder;
    std::set<size_t> pieces_seen;
  };

  void AddFolders(const Words& folders);
  // size() if there is none.
  size_t IndexOf(std::string_view path) const;

  // Files come first.
  std::vector<Place> places_;
  std::string shape_;
  std::set<size_t> pinned_;
};

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_PLACES_H_
