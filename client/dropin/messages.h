#ifndef CUJIT_CLIENT_DROPIN_MESSAGES_H_
#define CUJIT_CLIENT_DROPIN_MESSAGES_H_

#include <array>
#include <functional>
#include <optional>

#include "client/common/disk.h"
#include "client/dropin/refusal.h"
#include "client/dropin/wire.h"

// The few messages of proto/cujit/v1/local.proto that the drop-in needs. messages_test holds them
// to the generated code.
namespace cujit::dropin {

// The field of LocalRequest and LocalResponse for that method.
inline constexpr uint32_t kCompileWithFiles = 1;

// What a program has given NVRTC.
struct Source {
  std::string text;
  std::string name;
  std::vector<std::string> header_names;
  std::vector<std::string> header_texts;
  std::vector<std::string> name_expressions;
};

// Where a result has come from: the number of a cujit.v1.CacheOutcome, and how long the work took
// when it ran.
struct Provenance {
  uint64_t cache_outcome = 0;
  double compile_seconds = 0;
  // As in cujit.v1.LookUpResult.
  double queue_seconds = 0;
  std::string name;
  std::vector<std::string> miss_reasons;
};

// What NVRTC gave, with no terminating NULs.
struct Compiled {
  // It was NVRTC_ERROR_COMPILATION.
  bool failed = false;
  std::string cubin;
  std::string ptx;
  std::string ltoir;
  std::string log;
  std::vector<std::string> lowered_names;
  Provenance provenance;
};

// The last two fields of cujit.v1.NvrtcBuild.
struct NvrtcDetails {
  std::string version;
  std::string builtins_build_id;
};

// What every request for work has.
struct Context {
  std::string_view build_id;
  std::string_view path;
  std::string_view working_directory;
  std::string_view session;
  double max_queue_seconds = 0;
  double lease_seconds = 0;
};

struct CompileCall {
  const Source& source;
  bool folder_absent;
  const std::vector<std::string_view>& flags;
  const NvrtcDetails& details;
  Context context;
};

std::string EncodeCompile(const CompileCall& call);
std::string EncodeFallbacks(const std::array<uint64_t, kFallbackCount>& counts,
                            std::string_view entry_point);
// A hand-in that only renews the lease, and whether a LocalRequest is the hand-in that ends one.
std::string EncodeRenewal();
bool HasOutcome(std::string_view request);

// Appended to a request, this makes it one of that run's.
std::string EncodeRun(std::string_view run);

// A LocalResponse. Views its frame.
struct Response {
  enum Kind { kDamaged, kFailure, kQuery, kLease, kLast };

  explicit Response(std::string_view frame);

  Kind kind = kDamaged;
  // The FileQuery, the Lease, the method's reply, or a failure's message.
  std::string_view body;
  uint64_t failure_code = 0;
  bool relayed = false;
};

// Writes a cujit.v1.File.
void WriteFile(Writer& out, uint32_t field, const common::DiskFile& file);

// The LocalRequest that answers a FileQuery, with two functions that are like a Disk's.
std::optional<std::string> EncodeAnswer(
    std::string_view query, const std::function<bool(std::string_view, uint64_t)>& unchanged,
    const std::function<common::DiskFile(std::string_view)>& read);
// The same from a Disk. Sets `refused` if it refuses a path.
std::optional<std::string> EncodeAnswer(std::string_view query, common::Disk& disk, bool& refused);

// Nothing unless the CompileResponse is a success, or a compile error that is NVRTC's own verdict.
std::optional<Compiled> DecodeCompiled(std::string_view reply);
// Of a LookUpResult.
Provenance DecodeProvenance(std::string_view looked_up);
// Whether a Lease says that the daemon lacks the library.
bool ToolIsAbsent(std::string_view lease);

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_MESSAGES_H_
