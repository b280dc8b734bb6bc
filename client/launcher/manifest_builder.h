#ifndef CUJIT_CLIENT_LAUNCHER_MANIFEST_BUILDER_H_
#define CUJIT_CLIENT_LAUNCHER_MANIFEST_BUILDER_H_
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "client/dropin/refusal.h"
#include "client/launcher/compile.h"
#include "client/launcher/facts.h"
#include "client/launcher/messages.h"
#include "client/launcher/trace.h"

namespace cujit::launcher {

// They shape messages only, so they are facts only of a compile that has printed some.
inline constexpr std::string_view kConsoleVariables =
    "TERM COLORTERM COLUMNS NO_COLOR GCC_COLORS GCC_URLS TERM_URLS";

// Turns what a compile does into the facts that its result rests on, while it runs. It holds each
// against what the compiler saw, and pins the places that the compiler may have reached by name.
// For one thread.
class ManifestBuilder {
 public:
  // `scratch` is the folder of the compile's temporary files.
  ManifestBuilder(Compile& compile, std::string scratch);

  // Takes in the new events.
  void Follow(Trace& trace);
  // After the compile: takes in the rest, and looks at each file that was read once more.
  void Finish(Trace& trace);
  // Adds a fact, unless it is there, and gives what was found.
  const common::DiskFile& Add(std::string_view kind, std::string_view subject = "");
  std::vector<Row> TakeNewRows() { return std::exchange(new_rows_, {}); }

  // Why the result must not be kept, if there is a reason.
  dropin::Fallback doubt() const { return doubt_; }
  bool ran_clang() const { return ran_clang_; }
  // The fingerprint of a file that the compile has read. Empty for any other.
  std::string ContentOf(std::string_view path) const;

 private:
  struct Opened {
    uint64_t version;
    std::string fingerprint;
  };

  void Take(const Trace::Event& event);
  void Started(const Trace::Event& event);
  void Opening(const Trace::Event& event);
  void ReadFile(const std::string& path, Opened& opened);
  void Dated(const Trace::Event& event);
  void Found(const std::string& path, int error);
  bool IsNamed(std::string_view folder) const;
  bool NoteSearch(const std::string& path);
  void NoteVariable(const std::string& name);
  bool IsOwn(const std::string& path) const;
  const common::DiskFile& Keep(std::string name, common::DiskFile file);
  void Doubt(dropin::Fallback reason, bool if_so = true);

  const Invocation& invocation_;
  Places& places_;
  const std::string scratch_;
  const std::string tracer_;
  const Words program_folders_ = SearchPath("PATH");
  const Words library_folders_ = SearchPath("LD_LIBRARY_PATH");
  const std::set<std::string> no_lost_parts_;
  // Every spelling of the outputs.
  std::set<std::string> outputs_;
  std::optional<Facts> facts_;
  // The arguments, and the values of the variables that were read, a line each.
  std::string settings_;

  std::unordered_map<std::string, common::DiskFile> rows_;
  std::vector<Row> new_rows_;
  std::unordered_map<std::string, Opened> opened_;
  // By fingerprint: the headers that have "once" in them.
  std::map<std::string, Words> guarded_;
  // What the compile has written, and whether it is still there.
  std::map<std::string, bool> written_;
  // By a program's real path: how often it was executed, less how often it was seen to start.
  std::map<std::string, int> starts_expected_;
  bool ran_clang_ = false;
  dropin::Fallback doubt_ = dropin::kNoFallback;
};

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_MANIFEST_BUILDER_H_
