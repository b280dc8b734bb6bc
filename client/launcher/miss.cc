#include "client/launcher/miss.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <chrono>

#include "base/place_names.h"
#include "client/common/run_log.h"
#include "client/common/system.h"
#include "client/launcher/dependency_file.h"
#include "client/launcher/fingerprint.h"
#include "client/launcher/lease.h"
#include "client/launcher/manifest_builder.h"
#include "client/launcher/output_file.h"
#include "client/launcher/parts.h"
#include "client/launcher/process.h"
#include "client/launcher/scratch.h"

namespace cujit::launcher {
namespace {

using dropin::Fallback;

// The tracer takes the place of `cujit run`'s own library. `setting` is for CUJIT_TRACE_VARIABLE.
Words TracedEnvironment(const Compile& compile, const std::string& setting,
                        const Scratch& scratch) {
  Words environment = compile.environment;
  SetVariable(environment, "LD_PRELOAD", compile.tracer + compile.other_preloads);
  SetVariable(environment, CUJIT_TRACE_VARIABLE, setting);
  SetVariable(environment, "TMPDIR", scratch.path() + CUJIT_TEMPORARY_FOLDER);
  return environment;
}

class Miss {
 public:
  Miss(Compile& compile, FrameSocket& daemon) : compile_(compile), lease_(daemon) {}

  std::optional<Ran> Run() {
    if (scratch_.path().empty() || !trace_.valid() || !console_.valid()) return std::nullopt;
    const Program& program = compile_.program;
    const auto start = std::chrono::steady_clock::now();
    Process compiler(
        signals_, program.path, program.words,
        TracedEnvironment(compile_, std::to_string(trace_.fd()) + ":" + scratch_.path(), scratch_),
        [&] {
          console_.BecomeCompilers();
          fcntl(trace_.fd(), F_SETFD, 0);
        });
    if (!compiler.valid()) return std::nullopt;
    console_.CloseCompilers();
    StartPreprocessor();
    const int status = compiler.Wait(&console_, [&] {
      manifest_.Follow(trace_);
      lease_.Tell(manifest_.TakeNewRows());
    });
    const double took = common::SecondsSince(start);
    // One of the waiters gets the lease.
    if (WIFSIGNALED(status)) return Ran{status, dropin::kCompileFailed};
    // A compiler's exit status does not tell bad source from a full disk, so no failure is kept.
    const Fallback reason = status == 0 ? Collect() : dropin::kCompileFailed;
    if (reason != dropin::kNoFallback) outcome_ = {.refusal = reason};
    const std::optional<LookedUp> taken = lease_.HandIn(manifest_.TakeNewRows(), outcome_);
    if (!taken) return Ran{status, reason == dropin::kNoFallback ? dropin::kOverloaded : reason};
    // The daemon's measure includes the search for places, which no compile without cujit has.
    dropin::Provenance provenance = taken->provenance;
    provenance.compile_seconds = took;
    return Ran{status, reason, std::move(provenance)};
  }

 private:
  // Beside the compile, only to learn which places matter.
  void StartPreprocessor() {
    if (invocation_.preprocess_arguments.empty() || !places_.has_folders()) return;
    Words words = invocation_.preprocess_arguments;
    words.insert(words.begin(), compile_.program.words.front());
    const UniqueFd text(
        open(scratch_.preprocessed().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    const UniqueFd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    if (!text.valid()) return;
    preprocessor_.emplace(signals_, compile_.program.path, words,
                          TracedEnvironment(compile_, CUJIT_TRACE_ASIDE, scratch_), [&] {
                            setpgid(0, 0);
                            dup2(nothing.get(), STDIN_FILENO);
                            dup2(text.get(), STDOUT_FILENO);
                            dup2(nothing.get(), STDERR_FILENO);
                          });
  }

  // Fills in the outcome and the last of the manifest, or says why it must not be kept.
  Fallback Collect() {
    manifest_.Finish(trace_);
    if (manifest_.doubt() != dropin::kNoFallback) return manifest_.doubt();
    if (preprocessor_ && preprocessor_->Wait() != 0) places_.PinFolders();
    for (size_t i = 0; i < invocation_.sources.size(); ++i) {
      const std::string& source = invocation_.sources[i];
      if (FingerprintAt(source) != compile_.fingerprints[i]) return dropin::kFilesChanged;
      // The key has the source as it was before the compile, and the manifest as it was read.
      if (manifest_.ContentOf(source) != compile_.fingerprints[i]) return dropin::kFilesChanged;
    }
    scratch_.PinPlaces(invocation_, places_, manifest_.ran_clang());
    for (const auto step :
         {&Miss::CollectMessages, &Miss::CollectDependencies, &Miss::CollectOutput}) {
      if (const Fallback reason = (this->*step)(); reason != dropin::kNoFallback) return reason;
    }
    if (claim_.IsContested() || (second_claim_ && second_claim_->IsContested()))
      return dropin::kFilesChanged;
    for (const size_t index : places_.pinned())
      manifest_.Add(fact::kName, places_.Hide(places_[index]));
    return dropin::kNoFallback;
  }

  Fallback CollectMessages() {
    const std::string& output = console_.output().text;
    const std::string& error = console_.error().text;
    if (!console_.is_whole() || (output + error).find(Places::kMark) != std::string::npos)
      return dropin::kUntraced;
    if (output.empty() && error.empty()) return dropin::kNoFallback;
    manifest_.Add(fact::kConsole);
    for (const std::string& name : common::Split(kConsoleVariables, ' '))
      manifest_.Add(fact::kVariable, name);
    // Lines are fitted to a terminal's width.
    if (Console::HasTerminal()) places_.PinAll();
    outcome_.outputs[kStandardOutput] = standard_output_ = places_.HideInLog(output);
    outcome_.log = standard_error_ = places_.HideInLog(error);
    return dropin::kNoFallback;
  }

  Fallback CollectDependencies() {
    if (invocation_.dependency_file.empty()) return dropin::kNoFallback;
    const std::optional<std::string> text = common::ReadToEnd(
        UniqueFd(open(invocation_.dependency_file.c_str(), O_RDONLY | O_CLOEXEC)).get(), kPartSize);
    if (!text || text->find(Places::kMark) != std::string::npos) return dropin::kUntraced;
    outcome_.outputs[kDependencies] = dependencies_ =
        HideDependencies(*text, invocation_, places_,
                         [&](std::string_view path) { return !manifest_.ContentOf(path).empty(); });
    return dropin::kNoFallback;
  }

  Fallback CollectOutput() {
    const UniqueFd file(open(invocation_.output.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat before;
    if (fstat(file.get(), &before) != 0) return dropin::kFilesChanged;
    const std::string here = common::RealPath(".");
    const auto look = [&](std::string_view piece) {
      places_.PinNamedIn(piece, /*as_ptx_too=*/SuffixOf(invocation_.output) != ".so");
      places_.PinPiecesIn(piece);
      // A linker may name a library after its file.
      if (Contains(piece, LastName(invocation_.output)))
        manifest_.Add(fact::kLastName, places_.Hide(invocation_.output));
      if (here.size() > 1 && NamesPath(piece, here) && places_.Hide(here) == here)
        manifest_.Add(fact::kFolder);
    };
    if (!FingerprintOfFile(file.get(), look)) return dropin::kFilesChanged;
    const bool is_large = static_cast<size_t>(before.st_size) > kPartSize;
    std::optional<std::string> kept =
        is_large ? StoreParts(compile_.tool, LastName(invocation_.sources.front()), file.get())
                 : common::ReadToEnd(file.get(), kPartSize);
    if (!kept) return dropin::kOverloaded;
    struct stat after;
    if (fstat(file.get(), &after) != 0 || VersionOfFile(&before) != VersionOfFile(&after))
      return dropin::kFilesChanged;
    outcome_.outputs[is_large ? kOutputParts : kOutput] = output_ = *std::move(kept);
    if (is_large) manifest_.Add(fact::kParts, FingerprintInHex(output_));
    if ((after.st_mode & S_IXUSR) != 0) outcome_.outputs[kExecutable] = "";
    return dropin::kNoFallback;
  }

  Compile& compile_;
  const Invocation& invocation_ = compile_.invocation;
  Places& places_ = compile_.places;
  // Before the lease's thread starts, which must not take a signal.
  const HeldSignals signals_{EndingSignals()};
  Lease lease_;
  const Scratch scratch_;
  const OutputClaim claim_{invocation_.output};
  const std::optional<OutputClaim> second_claim_ =
      invocation_.dependency_file.empty()
          ? std::nullopt
          : std::optional<OutputClaim>(std::in_place, invocation_.dependency_file);
  Trace trace_;
  Console console_;
  ManifestBuilder manifest_{compile_, scratch_.path()};
  std::optional<Process> preprocessor_;

  Outcome outcome_;
  // What that views.
  std::string standard_output_;
  std::string standard_error_;
  std::string dependencies_;
  std::string output_;
};

}  // namespace

std::optional<Ran> RunUnderLease(Compile& compile, FrameSocket& daemon) {
  return Miss(compile, daemon).Run();
}

}  // namespace cujit::launcher
