#include "client/launcher/parts.h"

#include "client/dropin/daemon.h"
#include "client/launcher/console.h"
#include "client/launcher/fingerprint.h"
#include "client/launcher/lease.h"

namespace cujit::launcher {
namespace {

constexpr size_t kFingerprintSize = 16;
constexpr std::string_view kPart = "part";

std::string LookUpOf(std::string_view tool, std::string_view fingerprint,
                     std::string_view name = "") {
  return EncodeLookUp(
      {.tool = tool, .properties = {{kPart, fingerprint}}, .is_part = true, .name = name});
}

bool StorePart(std::string_view tool, std::string_view name, std::string_view fingerprint,
               std::string_view part) {
  bool stored = false;
  const auto hold = [&](std::string_view /*frame*/, bool /*stranger*/, FrameSocket& daemon) {
    stored = Lease(daemon).HandIn({}, {.outputs = {{kPart, part}}}).value_or(LookedUp()).stored;
    return dropin::kNoFallback;
  };
  const auto take = [&](std::string_view reply) {
    stored = DecodeLookedUp(reply).value_or(LookedUp()).stored;
    return dropin::kNoFallback;
  };
  dropin::Ask({.request = LookUpOf(tool, fingerprint, name), .hold = hold, .take = take});
  return stored;
}

}  // namespace

std::optional<std::string> StoreParts(std::string_view tool, std::string_view source, int fd) {
  std::string list;
  std::string buffer(kPartSize, '\0');
  for (off_t offset = 0;;) {
    const ssize_t size = pread(fd, buffer.data(), buffer.size(), offset);
    if (size <= 0) return size == 0 ? std::optional(list) : std::nullopt;
    const std::string_view part(buffer.data(), size);
    const std::string fingerprint = Fingerprint(part);
    if (!StorePart(tool, std::string(source) + " (part)", fingerprint, part)) return std::nullopt;
    list += fingerprint;
    offset += size;
  }
}

Fetched FetchParts(std::string_view tool, std::string_view list, int fd) {
  for (; list.size() >= kFingerprintSize; list.remove_prefix(kFingerprintSize)) {
    const std::string_view fingerprint = list.substr(0, kFingerprintSize);
    Fetched fetched = Fetched::kFailed;
    const auto hold = [&](std::string_view /*frame*/, bool /*stranger*/, FrameSocket& /*daemon*/) {
      fetched = Fetched::kPartLost;
      return dropin::kNoFallback;
    };
    const auto take = [&](std::string_view reply) {
      const std::string_view part =
          DecodeLookedUp(reply).value_or(LookedUp()).outcome.outputs[kPart];
      if (Fingerprint(part) == fingerprint && WriteAll(fd, part)) fetched = Fetched::kWhole;
      return dropin::kNoFallback;
    };
    dropin::Ask({.request = LookUpOf(tool, fingerprint), .hold = hold, .take = take});
    if (fetched != Fetched::kWhole) return fetched;
  }
  return Fetched::kWhole;
}

}  // namespace cujit::launcher
