// Why a program's own tool does some work, for the daemon's counters and for people.
#ifndef CUJIT_CLIENT_DROPIN_REFUSAL_H_
#define CUJIT_CLIENT_DROPIN_REFUSAL_H_

#include <string>

namespace cujit::dropin {

// The field numbers of cujit.v1.Fallbacks.
enum Fallback {
  kNoFallback,
  kDaemonAbsent,
  kDaemonFrozen,
  kOverloaded,
  kNoToolkit,
  kCompileFailed,
  kFlags,
  kEnvironment,
  kUnusualCall,
  kRefusedPath,
  kUndocumented,
  kNotACompile,
  kUntraced,
  kTimeMacro,
  kFilesChanged,
  kFallbackCount
};

struct Refusal {
  // Empty for kNoFallback.
  std::string InWords() const;

  Fallback reason = kNoFallback;
  // More exact words than the reason's own, if there are any.
  std::string detail;
};

// For a tool that `cujit run` was told to leave alone.
inline constexpr char kLeftOut[] = "--only or --skip leaves it out";

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_REFUSAL_H_
