// cujit-launcher PATH NAME ARGUMENT...: what a compiler's process becomes under `cujit run`, before
// any code of the compiler has run (client/dropin/preload.c). It ends as the compiler would have.

#include <fcntl.h>
#include <sys/auxv.h>

#include <algorithm>
#include <chrono>

#include "base/place_names.h"
#include "client/common/run_log.h"
#include "client/common/system.h"
#include "client/dropin/daemon.h"
#include "client/dropin/settings.h"
#include "client/launcher/compiler_names.h"
#include "client/launcher/facts.h"
#include "client/launcher/fingerprint.h"
#include "client/launcher/hit.h"
#include "client/launcher/miss.h"
#include "client/launcher/output_file.h"
#include "client/launcher/process.h"
#include "client/launcher/report.h"
#include "client/launcher/tools.h"

namespace cujit::launcher {
namespace {

using dropin::Refusal;
using Clock = std::chrono::steady_clock;

// Each try finds one more entry whose large output has lost a part.
constexpr size_t kMostLostOutputs = 4;

std::string OtherPreloads() {
  std::string list(common::Variable("LD_PRELOAD"));
  std::ranges::replace(list, ' ', ':');
  std::string others;
  for (const std::string& library : common::Split(list, ':')) {
    if (!library.ends_with("/libcujit_preload.so")) others += ":" + library;
  }
  return others;
}

bool IsAnInput(const std::string& output, const Invocation& invocation) {
  const std::string real = common::RealPath(output);
  const auto is_it = [&](const std::string& input) { return common::RealPath(input) == real; };
  return !real.empty() && (std::ranges::any_of(invocation.sources, is_it) ||
                           std::ranges::any_of(invocation.linked, is_it));
}

// Why this compile cannot be cached here, if it cannot. It takes the sources' fingerprints.
Refusal Prepare(Compile& compile) {
  const Invocation& invocation = compile.invocation;
  // The trace is a large file in memory.
  if (common::LimitsFileSize()) return {dropin::kEnvironment, "ulimit -f is set"};
  if (access(compile.tracer.c_str(), R_OK) != 0)
    return {dropin::kEnvironment, "it cannot read " + compile.tracer};
  // It would be mistaken for a new file.
  if (std::ranges::any_of(std::array{0, 1, 2}, [](int fd) { return fcntl(fd, F_GETFD) < 0; }))
    return {dropin::kEnvironment, "a standard stream is closed"};
  // It would refuse to come after the tracer.
  if (Contains(compile.other_preloads, "san.so") || Contains(compile.other_preloads, "clang_rt"))
    return {dropin::kEnvironment, "LD_PRELOAD has a sanitizer's library"};
  for (const Argument& argument : invocation.arguments) {
    if ((argument.option + argument.path).find(Places::kMark) != std::string::npos)
      return RefuseWord(argument.option + argument.path);
  }
  for (const std::string& output : {invocation.output, invocation.dependency_file}) {
    if (output.empty()) continue;
    if (output == "-" || !IsReplaceable(output) || IsAnInput(output, invocation))
      return {dropin::kRefusedPath, "its output is an input, or is not a plain file"};
  }
  for (const std::string& source : invocation.sources) {
    std::optional<std::string> fingerprint = FingerprintAt(source);
    if (!fingerprint) return {dropin::kRefusedPath, "its source is absent, or is not a plain file"};
    compile.fingerprints.push_back(*std::move(fingerprint));
  }
  return {};
}

// Nothing if it is not known what `native` means.
std::optional<std::string> RequestFor(const Compile& compile) {
  const Invocation& invocation = compile.invocation;
  const Places& places = compile.places;
  const std::optional<std::string> gpus =
      invocation.gpu_query.empty() ? "" : OutputOf(invocation.gpu_query, compile.environment);
  if (!gpus) return std::nullopt;
  const std::string folder =
      invocation.records_places ? common::WorkingDirectory() + "\n" + common::RealPath(".") : "";
  const std::string program =
      places.Hide(compile.program.path) + "\n" + places.Hide(compile.program.real_path);
  Action action{.tool = compile.tool,
                .arguments = {places.Hide(compile.program.words.front())},
                .working_directory = folder,
                .properties = {{"program", program},
                               {"places", places.shape()},
                               {"gpus", *gpus},
                               {"preloads", compile.other_preloads}}};
  for (const Argument& argument : invocation.arguments)
    action.arguments.push_back(argument.option + places.Hide(argument.path));
  for (size_t i = 0; i < invocation.sources.size(); ++i) {
    const std::string& source = invocation.sources[i];
    const bool any_name = std::ranges::count(invocation.files, source) > 0;
    action.inputs.emplace_back(any_name ? compile.tool : LastName(source), compile.fingerprints[i]);
  }
  return EncodeLookUp(action);
}

// Ends the process, unless it gives the reason why the compiler must run as it is.
Refusal Serve(Compile& compile, Clock::time_point start) {
  if (Refusal refusal = Prepare(compile); refusal.reason != dropin::kNoFallback) return refusal;
  const std::optional<std::string> request = RequestFor(compile);
  if (!request) return {dropin::kEnvironment, "no GPU says what `native` means"};

  std::set<std::string> lost_parts;
  std::optional<Ran> ran;
  dropin::Provenance provenance;
  const auto answer = [&](std::string_view query, bool /*stranger*/) {
    Facts facts(compile.places, lost_parts);
    return dropin::EncodeAnswer(query, std::bind_front(&Facts::Unchanged, &facts),
                                std::bind_front(&Facts::Find, &facts));
  };
  const auto hold = [&](std::string_view /*frame*/, bool /*stranger*/, FrameSocket& daemon) {
    ran = RunUnderLease(compile, daemon);
    return ran ? dropin::kNoFallback : dropin::kEnvironment;
  };
  const auto take = [&](std::string_view reply) {
    std::optional<LookedUp> found = DecodeLookedUp(reply);
    provenance = found ? found->provenance : provenance;
    return found ? Replay(compile, found->outcome, lost_parts) : dropin::kDaemonAbsent;
  };
  for (size_t lost = 0; lost <= kMostLostOutputs; ++lost) {
    const dropin::Failure failure = dropin::Ask({*request, answer, hold, take});
    if (lost_parts.size() > lost) continue;
    if (failure.reason != dropin::kNoFallback) return {failure.reason, failure.message};
    ReportServed(compile, ran ? ran->provenance : provenance, common::SecondsSince(start),
                 ran ? ran->reason : dropin::kNoFallback);
    common::EndAs(ran ? ran->status : 0);
  }
  return {dropin::kOverloaded};
}

[[noreturn]] void Launch(const Program& program) {
  const Clock::time_point start = Clock::now();
  Words environment = Environment();
  SetVariable(environment, CUJIT_LAUNCHED_VARIABLE, "1");
  // A recorder stands at CUJIT_SOCKET, and cannot pass a lease on.
  if (const char* socket = std::getenv("CUJIT_DAEMON_SOCKET")) setenv("CUJIT_SOCKET", socket, 1);
  // `cc` may be a link to clang, or to a wrapper.
  const std::string_view tool = ToolOfProgram(program.real_path.c_str());
  if (tool.empty()) {
    ReportDeclined(LastName(program.path), program,
                   {.detail = "it leads to " + program.real_path + ", which cujit does not know"});
    Become(program.path, program.words, environment);
  }

  Reading reading =
      dropin::IsChosen(tool) ? ReadCommandLine(tool, program) : Refusal{.detail = dropin::kLeftOut};
  Invocation* invocation = std::get_if<Invocation>(&reading);
  if (invocation == nullptr) {
    ReportDeclined(tool, program, *std::get_if<Refusal>(&reading));
    Become(program.path, program.words, environment);
  }
  // Not by its real path, which may have a space in it that LD_PRELOAD cannot hold.
  const std::string_view own_path = reinterpret_cast<const char*>(getauxval(AT_EXECFN));  // NOLINT
  Compile compile{.tool = tool,
                  .program = program,
                  .environment = environment,
                  .tracer = std::string(common::FolderOf(own_path)) + "/libcujit_tracer.so",
                  .other_preloads = OtherPreloads(),
                  .invocation = std::move(*invocation)};
  const Refusal refusal = Serve(compile, start);
  ReportLocal(compile, refusal, common::SecondsSince(start));
  const OutputClaim claim(compile.invocation.output);
  Become(program.path, program.words, environment);
}

}  // namespace
}  // namespace cujit::launcher

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only lack of memory throws.
  if (argc < 3) {
    cujit::launcher::WriteAll(STDERR_FILENO, "cujit-launcher is for `cujit run` to start.\n");
    return 2;
  }
  cujit::launcher::Launch({argv[1], cujit::common::RealPath(argv[1]), {argv + 2, argv + argc}});
}
