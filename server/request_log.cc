#include "server/request_log.h"

#include <utf8_validity.h>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace cujit {
namespace {

// As a JSON string, which is also how readers of logfmt take it.
std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 400;
  std::string quoted = "\"";
  for (std::string_view rest = text.substr(0, kLongest); !rest.empty();) {
    const size_t valid = utf8_range::SpanStructurallyValid(rest);
    if (valid == 0) quoted += "\\ufffd";
    for (const char c : rest.substr(0, valid)) {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += absl::ascii_iscntrl(c) ? absl::StrFormat("\\u%04x", c) : std::string(1, c);
    }
    rest.remove_prefix(std::max<size_t>(valid, 1));
  }
  return absl::StrCat(quoted, text.size() > kLongest ? "..." : "", "\"");
}

}  // namespace

void LogRequest(const api::Answered& answered) {
  const auto& [peer, name, inputs, status, reply, outcome, cached, seconds] = answered;
  if (cached) return;
  std::string line =
      absl::StrFormat("compile outcome=%s user=%s name=%s inputs=%d seconds=%.3f", outcome,
                      peer.uid ? absl::StrCat(*peer.uid) : "remote", Quoted(name), inputs, seconds);
  if (!status.ok()) {
    absl::StrAppend(&line, " status=", absl::StatusCodeToString(status.code()),
                    " error=", Quoted(status.message()));
  } else if (reply == nullptr) {
    absl::StrAppend(&line, " by=caller");
  } else if (!reply->success()) {
    absl::StrAppend(&line, " error=", Quoted(reply->error()));
  } else {
    absl::StrAppendFormat(
        &line, " queue_seconds=%.3f compile_seconds=%.3f toolkit=%s size=%d stored=%v digest=%s",
        reply->timings().queue_seconds(), reply->timings().compile_seconds(),
        Quoted(reply->steps(0).toolkit()), reply->size(), reply->stored(), reply->digest());
  }
  LOG(INFO) << line;
}

}  // namespace cujit
