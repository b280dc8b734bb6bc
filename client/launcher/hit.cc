#include "client/launcher/hit.h"

#include "client/launcher/dependency_file.h"
#include "client/launcher/fingerprint.h"
#include "client/launcher/output_file.h"
#include "client/launcher/parts.h"
#include "client/launcher/process.h"

namespace cujit::launcher {
namespace {

bool WriteOutput(const Compile& compile, Outcome& outcome, int fd,
                 std::set<std::string>& lost_parts) {
  if (outcome.outputs.contains(kOutput)) return WriteAll(fd, outcome.outputs[kOutput]);
  const std::string_view list = outcome.outputs[kOutputParts];
  const Fetched fetched = list.empty() ? Fetched::kFailed : FetchParts(compile.tool, list, fd);
  if (fetched == Fetched::kPartLost) lost_parts.insert(FingerprintInHex(list));
  return fetched == Fetched::kWhole;
}

bool WriteFiles(const Compile& compile, Outcome& outcome, std::set<std::string>& lost_parts) {
  const Invocation& invocation = compile.invocation;
  const HeldSignals signals(EndingSignals());  // So that no temporary file is left.
  const OutputClaim claim(invocation.output);
  NewFile output(invocation.output, outcome.outputs.contains(kExecutable) ? 0777 : 0666);
  if (!WriteOutput(compile, outcome, output.fd(), lost_parts) || !output.Close()) return false;
  if (!invocation.dependency_file.empty()) {
    const OutputClaim second_claim(invocation.dependency_file);
    NewFile dependencies(invocation.dependency_file, 0666);
    if (!WriteAll(dependencies.fd(), ShowDependencies(outcome.outputs[kDependencies],
                                                      invocation.line_breaks, compile.places)) ||
        !dependencies.Close() || !dependencies.PutInPlace())
      return false;
  }
  return output.PutInPlace();
}

}  // namespace

dropin::Fallback Replay(const Compile& compile, Outcome& outcome,
                        std::set<std::string>& lost_parts) {
  if (outcome.refusal != dropin::kNoFallback) return outcome.refusal;
  // The compiler will then meet the same trouble, and say so in its own words.
  if (!WriteFiles(compile, outcome, lost_parts)) return dropin::kRefusedPath;
  Console::Replay(compile.places.Show(outcome.outputs[kStandardOutput]),
                  compile.places.Show(outcome.log));
  return dropin::kNoFallback;
}

}  // namespace cujit::launcher
