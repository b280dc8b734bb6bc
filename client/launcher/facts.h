// The manifest of a compiler program has more than files in it. Each row is a fact, named like
// "read <place 2>/k.h" or "variable CPATH". To the daemon a fact is a file whose data is the
// fingerprint of its value, so it checks facts as it checks headers, and sees no content.
#ifndef CUJIT_CLIENT_LAUNCHER_FACTS_H_
#define CUJIT_CLIENT_LAUNCHER_FACTS_H_

#include <set>
#include <string>
#include <string_view>

#include "client/common/disk.h"
#include "client/launcher/places.h"

namespace cujit::launcher {

// The first word of a fact's name. The rest is its subject.
namespace fact {
inline constexpr std::string_view kRead = "read ";        // A file's content.
inline constexpr std::string_view kOptions = "options ";  // The same, with its places hidden.
inline constexpr std::string_view kFind = "find ";        // What kind of thing is at a path.
inline constexpr std::string_view kList = "list ";        // The names in a folder.
inline constexpr std::string_view kLink = "link ";        // Where a link points.
inline constexpr std::string_view kResolve = "resolve ";  // A path with links resolved.
inline constexpr std::string_view kDate = "date ";        // A file's time and size.
// Whether two equal files, with a newline between their paths, were written in the same second.
// Then they are one to gcc's #pragma once.
inline constexpr std::string_view kTwins = "twins ";
inline constexpr std::string_view kVariable = "variable ";
inline constexpr std::string_view kProgram = "program ";     // The first of that name in PATH,
inline constexpr std::string_view kLibrary = "library ";     // or in LD_LIBRARY_PATH.
inline constexpr std::string_view kName = "name ";           // What a pinned place is called.
inline constexpr std::string_view kLastName = "last-name ";  // What the output's own name is.
inline constexpr std::string_view kParts = "parts ";         // That a large output is still whole.
// These have no subject.
inline constexpr std::string_view kFolder = "working-folder ";
inline constexpr std::string_view kConsole = "console ";  // Where messages go.
inline constexpr std::string_view kProcessor = "processor ";
}  // namespace fact

// Finds out facts about this process. It remembers folders, so it is for one look. For one thread.
class Facts {
 public:
  // `lost_parts` has the subjects of the kParts facts that have turned out false.
  Facts(const Places& places, const std::set<std::string>& lost_parts)
      : places_(places), lost_parts_(lost_parts) {}

  common::DiskFile Find(std::string_view name);
  // Whether Find would give what it gave with that stamp. It reads no file's content.
  bool Unchanged(std::string_view name, uint64_t stamp);

  common::Disk& disk() { return disk_; }

 private:
  std::string ValueOf(std::string_view kind, const std::string& subject);
  std::string Search(const char* variable, const std::string& name, int mode);

  const Places& places_;
  const std::set<std::string>& lost_parts_;
  common::Disk disk_{""};
};

// The folders in PATH or LD_LIBRARY_PATH.
Words SearchPath(const char* variable);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_FACTS_H_
