#ifndef CUJIT_CLIENT_LAUNCHER_COMPILE_H_
#define CUJIT_CLIENT_LAUNCHER_COMPILE_H_
#include <string>
#include <string_view>

#include "client/launcher/invocation.h"
#include "client/launcher/places.h"

namespace cujit::launcher {

// A compile that can be cached.
struct Compile {
  std::string_view tool;
  Program program;
  // For the real compiler.
  Words environment;
  // The path of libcujit_tracer.so.
  std::string tracer;
  // What the program itself has in LD_PRELOAD, each after a colon.
  std::string other_preloads;
  Invocation invocation;
  Places places{invocation};
  // One for each source, taken before the daemon is asked.
  Words fingerprints;
};

// The names of an outcome's outputs. Standard error is its log.
inline constexpr std::string_view kOutput = "output";
// In place of that, if it is large: see parts.h.
inline constexpr std::string_view kOutputParts = "output parts";
// It is empty, and there if the output may be executed.
inline constexpr std::string_view kExecutable = "executable";
inline constexpr std::string_view kDependencies = "dependencies";
inline constexpr std::string_view kStandardOutput = "standard output";

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_COMPILE_H_
