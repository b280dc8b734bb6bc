// cujit-launcher PATH NAME ARGUMENT...: what a compiler's process becomes under `cujit run`, before
// any code of the compiler has run (client/dropin/preload.c). It ends as the compiler would have.

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>

#include "base/place_names.h"
#include "client/common/run_log.h"
#include "client/common/system.h"
#include "client/dropin/daemon.h"
#include "client/launcher/compiler_names.h"
#include "client/launcher/facts.h"
#include "client/launcher/fingerprint.h"
#include "client/launcher/hit.h"
#include "client/launcher/miss.h"
#include "client/launcher/output_file.h"
#include "client/launcher/process.h"
#include "client/launcher/tools.h"

namespace cujit::launcher {
namespace {

using dropin::Fallback;

// Each try finds one more entry whose large output has lost a part.
constexpr size_t kMostLostOutputs = 4;

bool IsUnlimited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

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
Fallback Prepare(Compile& compile) {
  const Invocation& invocation = compile.invocation;
  // The trace is a large file in memory. A closed standard stream would be mistaken for a new file.
  if (!IsUnlimited(RLIMIT_FSIZE) || access(compile.tracer.c_str(), R_OK) != 0 ||
      std::ranges::any_of(std::array{0, 1, 2}, [](int fd) { return fcntl(fd, F_GETFD) < 0; }))
    return dropin::kEnvironment;
  // A sanitizer's library would refuse to come after the tracer.
  if (Contains(compile.other_preloads, "san.so") || Contains(compile.other_preloads, "clang_rt"))
    return dropin::kEnvironment;
  for (const Argument& argument : invocation.arguments) {
    if ((argument.option + argument.path).find(Places::kMark) != std::string::npos)
      return dropin::kFlags;
  }
  for (const std::string& output : {invocation.output, invocation.dependency_file}) {
    if (output.empty()) continue;
    if (output == "-" || !IsReplaceable(output) || IsAnInput(output, invocation))
      return dropin::kRefusedPath;
  }
  for (const std::string& source : invocation.sources) {
    std::optional<std::string> fingerprint = FingerprintAt(source);
    if (!fingerprint) return dropin::kRefusedPath;
    compile.fingerprints.push_back(*std::move(fingerprint));
  }
  return dropin::kNoFallback;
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
Fallback Serve(Compile& compile) {
  const auto start = std::chrono::steady_clock::now();
  if (const Fallback reason = Prepare(compile); reason != dropin::kNoFallback) return reason;
  const std::optional<std::string> request = RequestFor(compile);
  if (!request) return dropin::kEnvironment;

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
    const Fallback reason = dropin::Ask({*request, answer, hold, take}).reason;
    if (lost_parts.size() > lost) continue;
    if (reason != dropin::kNoFallback) return reason;
    common::LogCompile(
        std::string(common::Variable(common::kRunLogVariable)),
        common::OutcomeWord(provenance.cache_outcome),
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
        provenance.compile_seconds);
    if (ran && ran->reason != dropin::kNoFallback) dropin::CountFallback(ran->reason);
    EndAs(ran ? ran->status : 0);
  }
  return dropin::kOverloaded;
}

bool IsChosen(std::string_view tool) {
  const char* chosen = std::getenv("CUJIT_TOOLS");
  return !tool.empty() &&
         (chosen == nullptr || std::ranges::count(common::Split(chosen, ','), tool) > 0);
}

[[noreturn]] void Launch(const Program& program) {
  Words environment = Environment();
  SetVariable(environment, CUJIT_LAUNCHED_VARIABLE, "1");
  // A recorder stands at CUJIT_SOCKET, and cannot pass a lease on.
  if (const char* socket = std::getenv("CUJIT_DAEMON_SOCKET")) setenv("CUJIT_SOCKET", socket, 1);
  // `cc` may be a link to clang, or to a wrapper.
  const std::string_view tool = ToolOfProgram(program.real_path.c_str());
  if (!IsChosen(tool)) Become(program.path, program.words, environment);

  Reading reading = ReadCommandLine(tool, program);
  Invocation* invocation = std::get_if<Invocation>(&reading);
  if (invocation == nullptr) {
    dropin::CountFallback(*std::get_if<Fallback>(&reading));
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
  dropin::CountFallback(Serve(compile));
  common::LogCompile(std::string(common::Variable(common::kRunLogVariable)), "local", 0, 0);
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
