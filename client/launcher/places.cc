#include "client/launcher/places.h"

#include <algorithm>
#include <cstring>

#include "base/place_names.h"
#include "client/common/system.h"
#include "client/launcher/preprocessed.h"
#include "proto/places.h"

namespace cujit::launcher {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// A compiler goes to these by itself, whatever its arguments say.
bool IsOfTheSystem(std::string_view folder) {
  return folder == "/" ||
         (folder.find("-packages/") == kNowhere &&
          IsAmong(folder.substr(0, folder.find('/', 1)),
                  "/usr /lib /lib64 /bin /sbin /etc /proc /sys /nix")) ||
         IsAmong(folder, "/opt /dev");
}

std::string Placeholder(size_t index) {
  return std::string(Places::kMark) + std::to_string(index) + ">";
}

}  // namespace

Places::Places(const Invocation& invocation) {
  Words files = invocation.files;
  files.insert(files.end(), {invocation.output, invocation.dependency_file});
  for (const std::string& file : files) {
    if (IsPlainPath(file) && IndexOf(file) == size()) places_.push_back({file, false});
  }
  if (!invocation.records_places) AddFolders(invocation.folders);
}

void Places::AddFolders(const Words& folders) {
  Words candidates;
  Words real_folders;
  for (std::string folder : folders) {
    while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
    const std::string& real = real_folders.emplace_back(common::RealPath(folder));
    // gcc spells a system header's path whichever way is shorter.
    shape_ += folder.starts_with('/') && real.size() < folder.size() ? '<' : '=';
    for (const std::string& path : {folder, real}) {
      if (path.starts_with('/') && IsPlainPath(path) && !IsOfTheSystem(path))
        candidates.push_back(path);
    }
  }
  for (const std::string& path : candidates) {
    const auto holds_it = [&](const std::string& other) {
      return other != path && IsUnder(path, other);
    };
    if (std::ranges::none_of(candidates, holds_it) && IndexOf(path) == size())
      places_.push_back({path, true});
  }
  for (const std::string& real : real_folders) shape_ += "\n" + Hide(real);
}

size_t Places::IndexOf(std::string_view path) const {
  return std::ranges::find_if(places_,
                              [&](const Place& place) {
                                return place.is_folder ? IsUnder(path, place.path)
                                                       : path == place.path;
                              }) -
         places_.begin();
}

bool Places::IsAPlace(std::string_view path) const {
  return std::ranges::count(places_, path, &Place::path) > 0;
}

std::string Places::Hide(std::string_view path) const {
  const size_t index = IndexOf(path);
  return index == size() ? std::string(path)
                         : Placeholder(index).append(path.substr(places_[index].path.size()));
}

std::string Places::HideInLog(std::string_view log) {
  std::string text(log);
  for (size_t index = 0; index < size(); ++index) {
    const std::string& path = places_[index].path;
    for (size_t at = 0; (at = FindPath(text, path, at)) != kNowhere; ++at) {
      const std::string_view before = std::string_view(text).substr(0, at);
      // The last two end gcc's and clang's changes of colour.
      const bool starts_a_path = at == 0 || std::strchr(" \n\t'\"(", before.back()) != nullptr ||
                                 before.ends_with("\033[K") || before.ends_with("\033[1m");
      // A short name could be any word of the source.
      if (starts_a_path && path.starts_with('/')) {
        text.replace(at, path.size(), Placeholder(index));
      } else {
        pinned_.insert(index);
      }
    }
  }
  return text;
}

std::string Places::HideEverywhere(std::string text) const {
  for (size_t index = 0; index < size(); ++index) {
    const std::string& path = places_[index].path;
    for (size_t at = 0; path.starts_with('/') && (at = FindPath(text, path, at)) != kNowhere; ++at)
      text.replace(at, path.size(), Placeholder(index));
  }
  return text;
}

std::string Places::Show(std::string_view text) const {
  std::string shown;
  for (size_t at = 0; (at = text.find(kMark)) != kNowhere;) {
    const size_t end = std::min(text.find('>', at), text.size() - 1) + 1;
    const std::string mark(text.substr(at, end - at));
    const size_t index = std::strtoul(mark.c_str() + kMark.size(), nullptr, 10);
    shown.append(text.substr(0, at)).append(index < size() ? places_[index].path : mark);
    text.remove_prefix(end);
  }
  return shown.append(text);
}

void Places::PinAll() {
  for (size_t index = 0; index < size(); ++index) pinned_.insert(index);
}

void Places::PinFolders() { PinWithin("/"); }

void Places::Pin(std::string_view path) {
  if (const size_t index = IndexOf(path); index < size()) pinned_.insert(index);
}

void Places::PinWithin(std::string_view folder, bool itself) {
  while (folder.ends_with('/')) folder.remove_suffix(1);
  for (size_t index = 0; index < size(); ++index) {
    const Place& place = places_[index];
    if (place.is_folder && IsUnder(place.path, folder) && (itself || place.path != folder))
      pinned_.insert(index);
  }
}

void Places::PinNamedIn(std::string_view text, bool as_ptx_too) {
  for (size_t index = 0; index < size(); ++index) {
    const std::string& path = places_[index].path;
    if (!path.starts_with('/') || pinned_.contains(index)) continue;
    if (NamesPath(text, path) || (as_ptx_too && NamesPathAsPtx(text, path))) pinned_.insert(index);
  }
}

void Places::PinPiecesIn(std::string_view machine_code) {
  constexpr size_t kPiece = 8;
  for (size_t index = 0; index < size(); ++index) {
    Place& place = places_[index];
    const size_t pieces =
        place.is_folder && !pinned_.contains(index) ? place.path.size() / kPiece : 0;
    for (size_t piece = 0; piece < pieces; ++piece) {
      if (!place.pieces_seen.contains(piece) &&
          Contains(machine_code, std::string_view(place.path).substr(piece * kPiece, kPiece)))
        place.pieces_seen.insert(piece);
    }
    if (pieces > 0 && place.pieces_seen.size() == pieces) pinned_.insert(index);
  }
}

void Places::PinUsedIn(std::string_view preprocessed, bool by_clang) {
  const Preprocessed text(preprocessed);
  if (text.may_ask_for_any_name || (by_clang && text.UsesFunctionNames())) PinFolders();
  for (const std::string& file : text.files_that_ask_for_their_names) Pin(file);
  for (size_t index = 0; index < size(); ++index) {
    if (!places_[index].is_folder) continue;
    for (size_t at = 0; !pinned_.contains(index) &&
                        (at = FindPath(text.code, places_[index].path, at)) != kNowhere;
         ++at) {
      const size_t end = text.code.find('"', at);
      if (at == 0 || text.code[at - 1] != '"' || end == kNowhere ||
          !IsOnlyPrinted(text.code, at - 1, end + 1))
        pinned_.insert(index);
    }
  }
}

}  // namespace cujit::launcher
