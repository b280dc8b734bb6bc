#include "server/request_log.h"

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace cujit {
namespace {

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 400;
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text.substr(0, kLongest)), "\"");
}

}  // namespace

void LogRequest(const engine::Engine::Answered& answered) {
  if (answered.outcome == "hit") return;
  const auto& [request, peer, reply, outcome, seconds] = answered;
  std::string line =
      absl::StrFormat("compile outcome=%s user=%s name=%s inputs=%d seconds=%.3f", outcome,
                      peer.user ? absl::StrCat(*peer.user) : "remote",
                      Quoted(request.inputs().empty() || request.inputs(0).name().empty()
                                 ? request.options().name()
                                 : request.inputs(0).name()),
                      request.inputs_size(), seconds);
  if (!reply.ok()) {
    absl::StrAppend(&line, " status=", absl::StatusCodeToString(reply.status().code()),
                    " error=", Quoted(reply.status().message()));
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
