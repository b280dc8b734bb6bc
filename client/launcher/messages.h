// The messages of a look_up (proto/cujit/v1/files.proto), as the launcher needs them.
#ifndef CUJIT_CLIENT_LAUNCHER_MESSAGES_H_
#define CUJIT_CLIENT_LAUNCHER_MESSAGES_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/dropin/messages.h"
#include "client/launcher/invocation.h"

namespace cujit::launcher {

// Of a manifest: a path, and what was found there.
using Row = std::pair<std::string, common::DiskFile>;
// By name. It views text that is kept elsewhere.
using Named = std::vector<std::pair<std::string_view, std::string_view>>;

struct Action {
  std::string_view tool;
  Words arguments;
  Named inputs;
  std::string_view working_directory;
  Named properties;
  // It only names a part of a large output.
  bool is_part = false;
  // For people, if the inputs do not say what it is.
  std::string_view name;
};

// The result of a compile that has succeeded, or why there is none.
struct Outcome {
  dropin::Fallback refusal = dropin::kNoFallback;
  std::string_view log;
  std::map<std::string_view, std::string_view> outputs;
};

struct LookedUp {
  Outcome outcome;
  dropin::Provenance provenance;
  bool stored = false;
};

std::string EncodeLookUp(const Action& action);
// With no outcome, it only adds rows and renews the lease.
std::string EncodeHandIn(const std::vector<Row>& rows, const Outcome* outcome);
// Views the message. Nothing if it is damaged.
std::optional<LookedUp> DecodeLookedUp(std::string_view message);

}  // namespace cujit::launcher

#endif  // CUJIT_CLIENT_LAUNCHER_MESSAGES_H_
