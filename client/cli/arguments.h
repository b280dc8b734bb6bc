#ifndef CUJIT_CLIENT_CLI_ARGUMENTS_H_
#define CUJIT_CLIENT_CLI_ARGUMENTS_H_

#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cujit/v1/capabilities.pb.h"
#include "cujit/v1/entries.pb.h"

namespace cujit::cli {

enum ExitStatus { kDone = 0, kNo = 1, kWrongUsage = 2, kServiceFailed = 3 };

// A fault of the user's files is a no, whatever errno made of it.
inline absl::Status AsNo(const absl::Status& status) {
  return status.ok() ? status : absl::NotFoundError(status.message());
}

inline ExitStatus ExitStatusOf(const absl::Status& failure) {
  if (absl::IsInvalidArgument(failure)) return kWrongUsage;
  return absl::IsNotFound(failure) || absl::IsDataLoss(failure) ? kNo : kServiceFailed;
}

enum class Command {
  kCompile,
  kExplain,
  kRun,
  kWarm,
  kExport,
  kImport,
  kPut,
  kMissing,
  kFetch,
  kCaps,
  kCanLink,
  kFindLib,
  kInspect,
  kList,
  kShow,
  kRemove,
  kStats,
  kClear,
  kStart,
  kStop,
  kDoctor
};

// -MD and the flags that go with it.
struct Dependencies {
  bool all = false;
  bool own = false;
  bool empty_rules = false;
  std::string path;
  std::string target;
};

// The command line, understood. No file has been read yet.
struct Arguments {
  Command command = Command::kCompile;
  bool json = false;
  bool quiet = false;
  absl::Duration timeout = absl::InfiniteDuration();
  // Files, digests, or "-" for standard input. For run the command, and for caps the addresses.
  std::vector<std::string> inputs;
  std::string output;
  std::vector<std::string> name_expressions;
  // All of the request but its inputs. `extra_sources` holds the names of files.
  v1::CompileRequest request;
  std::vector<v1::Format> formats;
  // For compile.
  std::string variants;
  // All those after the command's name, as they were given.
  std::vector<std::string> words;
  bool resources = false;
  bool nvcc_fatbin = false;
  Dependencies dependencies;
  // For warm. During the parse of a request, it has the targets of each -gencode.
  std::vector<std::string> archs;
  // For ls. Its filter is also for show and rm.
  v1::ListEntriesRequest list;
  uint32_t limit = 50;
  // For run.
  bool print_env = false;
  bool summary = false;
  std::optional<std::string> trace;
  std::string record;
  std::optional<std::string> export_to;
  std::string nvrtc;
  // The tools to serve, if not all.
  std::optional<std::set<std::string>> tools;
};

// Gives an exit status instead after --help, --version or a mistake, which it has printed.
std::variant<Arguments, ExitStatus> ParseArguments(int argc, char** argv);

// The command line of a compile, with a line of the file of --variants added to it.
absl::StatusOr<Arguments> ParseVariant(const Arguments& common,
                                       const std::vector<std::string>& line);

}  // namespace cujit::cli

#endif  // CUJIT_CLIENT_CLI_ARGUMENTS_H_
