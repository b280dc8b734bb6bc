#include "server/log.h"

#include <unistd.h>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "base/files.h"

namespace cujit {

namespace {

// gRPC has a line of information for every client that leaves.
class OwnInformation : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    const std::string_view file = entry.source_filename();
    if (entry.log_severity() == absl::LogSeverity::kInfo &&
        (file.starts_with("server/") || file.starts_with("cache/"))) {
      WriteAll(STDERR_FILENO, "the log", entry.text_message_with_prefix_and_newline())
          .IgnoreError();
    }
  }
};

}  // namespace

void StartLogging() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kWarning);
  static auto* const sink = new OwnInformation;
  absl::AddLogSink(sink);
}

}  // namespace cujit
