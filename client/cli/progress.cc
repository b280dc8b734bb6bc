#include "client/cli/progress.h"

#include <unistd.h>

#include <chrono>
#include <iostream>

#include "base/mutex.h"
#include "client/cli/display.h"

namespace cujit::cli {

std::string ProgressBar(size_t done, size_t total) {
  constexpr size_t kWidth = 30;
  std::string bar(done * kWidth / std::max<size_t>(total, 1), '#');
  bar.resize(kWidth, ' ');
  return "[" + bar + "] " + std::to_string(done) + " of " + std::to_string(total);
}

Progress::Progress(std::function<std::string()> activity) {
  if (silent_ || isatty(STDERR_FILENO) == 0) return;
  ticker_ = std::jthread([activity = std::move(activity)](const std::stop_token& stop) {
    constexpr char kClearLine[] = "\r\033[K";
    int seconds = 0;
    while (Pause(std::chrono::seconds(1), stop)) {
      std::cerr << kClearLine << Printable(activity()) << "... " << ++seconds << " s" << std::flush;
    }
    if (seconds > 0) std::cerr << kClearLine << std::flush;
  });
}

}  // namespace cujit::cli
