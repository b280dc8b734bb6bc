#include "client/launcher/manifest_builder.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "base/place_names.h"
#include "client/common/system.h"
#include "client/launcher/compiler_names.h"
#include "client/launcher/fingerprint.h"
#include "client/launcher/tools.h"
#include "proto/places.h"

namespace cujit::launcher {
namespace {

using common::DiskFile;
using common::FolderOf;
using common::MeansAbsent;

// What the search paths lead to is a fact of its own, and the rest cannot change a result.
constexpr std::string_view kIdleVariables = "PATH LD_LIBRARY_PATH TMPDIR TMP TEMP PWD MAKEFLAGS";
// The C library and the loader read these where the tracer cannot see it.
constexpr std::string_view kUnseenVariables = "LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES";

// What a program asks about itself and the machine.
bool IsOfTheKernel(const std::string& path) {
  return IsAmong(path, "/dev/null /dev/urandom /dev/tty") ||
         ((IsUnder(path, "/proc") || IsUnder(path, "/sys")) &&
          !std::ranges::any_of(std::array{"/fd/", "/cwd", "/root"}, [&](const char* link) {
            return path.find(link) != std::string::npos;
          }));
}

bool IsMachineCode(std::string_view start) {
  return start.starts_with("\177ELF") || start.starts_with("!<arch>");
}

bool HasVersion(const std::string& path, uint64_t version) {
  struct stat info;
  return stat(path.c_str(), &info) == 0 && VersionOfFile(&info) == version;
}

// By a pragma, or as clang does for the sources of its precompiled headers, which start so.
bool ComparesFileTimes(std::string_view text) {
  return text.starts_with("CPCH") || Contains(text, "GCC dependency") ||
         Contains(text, "clang dependency");
}

// Some file systems keep whole seconds, so that a second write need not show for that long.
bool MayChangeUnseen(const struct stat& info) {
  return info.st_ctim.tv_nsec == 0 && time(nullptr) - info.st_ctim.tv_sec <= 2;
}

}  // namespace

ManifestBuilder::ManifestBuilder(Compile& compile, std::string scratch)
    : invocation_(compile.invocation),
      places_(compile.places),
      scratch_(std::move(scratch)),
      tracer_(compile.tracer),
      facts_(std::in_place, places_, no_lost_parts_),
      starts_expected_{{compile.program.real_path, 1}} {
  for (const std::string& path : {invocation_.output, invocation_.dependency_file}) {
    if (!path.empty()) outputs_.insert({path, facts_->disk().RealPathOf(path)});
  }
  for (const std::string& name : common::Split(kUnseenVariables, ' ')) NoteVariable(name);
  for (const Argument& argument : invocation_.arguments) {
    places_.PinNamedIn(argument.option);
    settings_ += argument.option + argument.path + "\n";
  }
  if (invocation_.depends_on_processor) Add(fact::kProcessor);
}

void ManifestBuilder::Doubt(dropin::Fallback reason, bool if_so) {
  if (if_so && doubt_ == dropin::kNoFallback) doubt_ = reason;
}

const DiskFile& ManifestBuilder::Keep(std::string name, DiskFile file) {
  new_rows_.emplace_back(name, file);
  return rows_.emplace(std::move(name), std::move(file)).first->second;
}

const DiskFile& ManifestBuilder::Add(std::string_view kind, std::string_view subject) {
  std::string name = std::string(kind).append(subject);
  if (const auto found = rows_.find(name); found != rows_.end()) return found->second;
  DiskFile file = facts_->Find(name);
  return Keep(std::move(name), std::move(file));
}

std::string ManifestBuilder::ContentOf(std::string_view path) const {
  for (const std::string& spelling : {std::string(path), "./" + std::string(path)}) {
    if (const auto found = opened_.find(spelling); found != opened_.end())
      return found->second.fingerprint;
  }
  return "";
}

bool ManifestBuilder::IsOwn(const std::string& path) const {
  return path == tracer_ || written_.contains(path);
}

void ManifestBuilder::NoteVariable(const std::string& name) {
  if (IsAmong(name, kIdleVariables) || IsAmong(name, kConsoleVariables)) return;
  Add(fact::kVariable, name);
  const std::string_view value = common::Variable(name.c_str());
  places_.PinNamedIn(value);
  settings_.append(value).append("\n");
}

// Whether an argument, or a variable that was read, has just that folder in it.
bool ManifestBuilder::IsNamed(std::string_view folder) const {
  for (size_t at = 0; (at = settings_.find(folder, at)) != std::string::npos; ++at) {
    const size_t end = settings_.find_first_not_of("/.", at + folder.size());
    if (std::strchr("\n:, \"'", settings_[end]) != nullptr) return true;
  }
  return false;
}

// The next caller's search paths may have other folders. True if the path is in one of this one's.
bool ManifestBuilder::NoteSearch(const std::string& path) {
  std::string_view folder = FolderOf(path);
  while (folder.size() > 1 && folder.ends_with('/')) folder.remove_suffix(1);
  const bool program = std::ranges::count(program_folders_, folder) > 0;
  const bool library = std::ranges::count(library_folders_, folder) > 0;
  if (program) Add(fact::kProgram, LastName(path));
  if (library) Add(fact::kLibrary, LastName(path));
  return program || library;
}

void ManifestBuilder::Found(const std::string& path, int error) {
  // gcc looks at $PWD only to see whether it is the working folder.
  if (outputs_.contains(path) || (path == common::Variable("PWD") && !IsNamed(path))) return;
  std::string_view subject = path;
  // Most searches fail in a folder that does not exist, and that one fact stands for them all.
  if (!NoteSearch(path) && MeansAbsent(error)) {
    while (!FolderOf(subject).empty() && !places_.IsAPlace(subject) &&
           facts_->disk().IsAbsent(FolderOf(subject)))
      subject = FolderOf(subject);
  }
  const std::string hidden = places_.Hide(subject);
  const DiskFile::Type type = Add(fact::kFind, hidden).type;
  Doubt(dropin::kFilesChanged, (type == DiskFile::kAbsent) != MeansAbsent(error));
  // A folder that the compiler was told of is searched. Others are only on the way to one.
  if (type == DiskFile::kDirectory && hidden.starts_with('/') && IsNamed(hidden))
    places_.PinWithin(hidden);
}

void ManifestBuilder::ReadFile(const std::string& path, Opened& opened) {
  const std::string hidden = places_.Hide(path);
  DiskFile file = facts_->disk().Look(path);
  if (file.type == DiskFile::kDirectory) {
    opened_.erase(path);
    return Found(path, 0);
  }
  if (file.type != DiskFile::kRegular) return Doubt(dropin::kUntraced);
  // Its words are among the arguments, so the places that it names are known.
  if (std::ranges::count(invocation_.option_files, path) > 0)
    return void(Add(fact::kOptions, hidden));
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::optional<bool> is_text;
  bool is_guarded = false;
  const auto look = [&](std::string_view piece) {
    if (!is_text) is_text = !IsMachineCode(piece);
    if (!*is_text) return;
    places_.PinNamedIn(piece);
    is_guarded |= Contains(piece, "once");
    Doubt(dropin::kTimeMacro, ComparesFileTimes(piece));
  };
  file.data = opened.fingerprint = FingerprintOfFile(fd.get(), look).value_or("");
  // The launcher has read the sources before the compile, and will again after it.
  struct stat info;
  Doubt(dropin::kFilesChanged,
        file.data.empty() || fstat(fd.get(), &info) != 0 ||
            VersionOfFile(&info) != opened.version ||
            (MayChangeUnseen(info) && std::ranges::count(invocation_.sources, path) == 0));
  if (is_guarded) {
    Words& twins = guarded_[file.data];
    for (const std::string& twin : twins) Add(fact::kTwins, (twin + "\n").append(hidden));
    twins.push_back(hidden);
  }
  // An include in it can lead into a place by that place's own name.
  if (is_text.value_or(false) && hidden.starts_with('/')) places_.PinWithin(FolderOf(hidden));
  Keep(std::string(fact::kRead) + hidden, std::move(file));
}

void ManifestBuilder::Opening(const Trace::Event& event) {
  Doubt(dropin::kUntraced, outputs_.contains(event.path));
  const bool listed = event.kind == kTraceListed;
  const auto [entry, is_new] =
      opened_.try_emplace(listed ? event.path + "/" : event.path, Opened{event.version});
  Doubt(dropin::kFilesChanged, entry->second.version != event.version);
  if (!is_new) return;
  if (listed) return void(Add(fact::kList, places_.Hide(event.path)));
  NoteSearch(event.path);
  if (event.kind == kTraceLoaded && event.path.find(".so") != std::string::npos)
    Add(fact::kLibrary, LastName(event.path));
  ReadFile(event.path, entry->second);
}

void ManifestBuilder::Dated(const Trace::Event& event) {
  // It also looks at its own input, and at folders.
  if (std::ranges::count(invocation_.files, event.path) > 0 ||
      facts_->disk().Look(event.path).type != DiskFile::kRegular)
    return;
  Add(fact::kDate, places_.Hide(event.path));
  Doubt(dropin::kFilesChanged, !HasVersion(event.path, event.version));
}

void ManifestBuilder::Started(const Trace::Event& event) {
  --starts_expected_[event.path];
  Doubt(dropin::kUntraced, !IsPartOfACompiler(event.path, event.other));
  ran_clang_ |= IsAmong(ToolOfProgram(event.path.c_str()), "clang");
  // A host compiler has its own prefix built in.
  const std::string_view prefix = FolderOf(FolderOf(event.path));
  if (IsAmong(ToolOfProgram(event.path.c_str()), "gcc clang") && !IsAmong(prefix, "/ /usr"))
    places_.PinWithin(prefix, /*itself=*/false);
}

void ManifestBuilder::Take(const Trace::Event& event) {
  const std::string& path = event.path;
  Doubt(dropin::kUntraced, path.find(Places::kMark) != std::string::npos);
  switch (event.kind) {
    case kTraceStarted:
      return Started(event);
    case kTraceExecuting:
      ++starts_expected_[facts_->disk().RealPathOf(path)];
      if (path.find('/') == std::string::npos) return void(Add(fact::kProgram, path));
      NoteSearch(path);
      return void(Add(fact::kResolve, places_.Hide(path)));
    case kTraceExecFailed:
      --starts_expected_[facts_->disk().RealPathOf(path)];
      if (path.find('/') != std::string::npos) Found(path, event.error);
      return;
    case kTraceVariable:
      return NoteVariable(path);
    case kTraceClock:
      return Doubt(dropin::kTimeMacro);
    default:
      break;
  }
  if (IsUnder(path, scratch_) || IsOfTheKernel(path)) return;
  // clang asks the kernel for the name of each file that it has opened.
  if (event.kind != kTraceRead && event.kind != kTraceWritten && IsUnder(path, "/proc/self/fd"))
    return;
  if (event.kind == kTraceWritten || event.kind == kTraceRemoved) {
    Doubt(dropin::kUntraced,
          event.kind == kTraceRemoved && !IsOwn(path) && !outputs_.contains(path));
    written_[path] = event.kind == kTraceWritten;
    return;
  }
  if (event.kind == kTraceUnknown) return Doubt(dropin::kUntraced);
  if (IsOwn(path)) return;
  if (event.kind == kTraceLoaded || event.kind == kTraceRead || event.kind == kTraceListed)
    return Opening(event);
  if (outputs_.contains(path)) return;
  if (event.kind == kTraceDated) return Dated(event);
  if (event.kind == kTraceResolved) {
    Doubt(dropin::kFilesChanged,
          Add(fact::kResolve, places_.Hide(path)).data != Fingerprint(places_.Hide(event.other)));
  }
  if (event.kind == kTraceLinkRead && !MeansAbsent(event.error))
    Add(fact::kLink, places_.Hide(path));
  Found(path, event.error);
}

void ManifestBuilder::Follow(Trace& trace) {
  facts_.emplace(places_, no_lost_parts_);
  trace.Read([this](const Trace::Event& event) {
    if (doubt_ == dropin::kNoFallback) Take(event);
  });
}

void ManifestBuilder::Finish(Trace& trace) {
  Follow(trace);
  Doubt(dropin::kUntraced, !trace.is_read());
  for (const auto& [program, unseen] : starts_expected_) Doubt(dropin::kUntraced, unseen != 0);
  std::set<std::string> results;
  for (const auto& [path, is_there] : written_) {
    if (is_there) results.insert(facts_->disk().RealPathOf(path));
  }
  std::set<std::string> expected;
  for (const std::string& path : outputs_) expected.insert(facts_->disk().RealPathOf(path));
  Doubt(dropin::kUntraced, results != expected);
  for (const auto& [path, opened] : opened_)
    Doubt(dropin::kFilesChanged, !HasVersion(path, opened.version));
}

}  // namespace cujit::launcher
