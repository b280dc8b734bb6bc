#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <climits>
#include <cmath>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/version.h"
#include "server/cpus.h"

namespace cujit {
namespace {

// "512M", "1.5 GiB", "10gb". Every unit is a power of 1024.
bool ParseSize(const std::string& text, uint64_t& size) {
  const std::string lower = absl::AsciiStrToLower(text);
  std::string_view number = absl::StripSuffix(absl::StripSuffix(lower, "b"), "i");
  const size_t unit =
      number.empty() ? std::string_view::npos : std::string_view("kmgt").find(number.back());
  if (unit != std::string_view::npos) number.remove_suffix(1);
  double value = 0;
  if (!absl::SimpleAtod(number, &value)) return false;
  value = std::ldexp(value, 10 * static_cast<int>(unit + 1));
  if (!(value >= 0 && value < 0x1p62)) return false;
  size = static_cast<uint64_t>(value);
  return true;
}

// Every flag has a variable: --max-size is CUJIT_MAX_SIZE.
CLI::Option* WithVariable(CLI::Option* option) {
  return option->envname("CUJIT_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                        option->get_single_name(), {{"-", "_"}})));
}

void AddSize(CLI::App& app, const std::string& name, uint64_t& size, const std::string& help,
             uint64_t least = 0, uint64_t most = UINT64_MAX) {
  const auto parse = [=, &size](const std::string& text) {
    if (!ParseSize(text, size))
      throw CLI::ValidationError(name, "'" + text + "' is not a size such as 512M or 10G");
    if (size < least)
      throw CLI::ValidationError(name, absl::StrCat("must be at least ", least >> 10, "K"));
    if (size > most)
      throw CLI::ValidationError(name, absl::StrCat("must be at most ", most >> 20, "M"));
  };
  WithVariable(app.add_option_function<std::string>(name, parse, help))
      ->type_name("SIZE")
      ->default_str(size >= 1 << 30 ? absl::StrCat(size >> 30, "G")
                                    : absl::StrCat(size >> 20, "M"));
}

void AddTime(CLI::App& app, const std::string& name, absl::Duration& time,
             const std::string& help) {
  const auto parse = [=, &time](const std::string& text) {
    if ((!absl::ParseDuration(text, &time) && !absl::ParseDuration(text + "s", &time)) ||
        time < absl::ZeroDuration()) {
      throw CLI::ValidationError(name, "'" + text + "' is not a time such as 90s, 10m or inf");
    }
    if (time == absl::ZeroDuration()) time = absl::InfiniteDuration();
  };
  WithVariable(app.add_option_function<std::string>(name, parse, help))
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(time));
}

}  // namespace

std::variant<DaemonFlags, int> ParseDaemonFlags(int argc, char** argv) {
  DaemonFlags flags{.workers = UsableCpus()};
  CLI::App app("The cujit daemon: compiles GPU code once for every process on a node.", "cujitd");
  app.footer("A TIME of 0 or inf means no limit.");
  app.set_version_flag("--version", absl::StrCat("cujitd ", kVersion));
  WithVariable(
      app.add_option("--dir", flags.dir, "The folder for the store, the lock and the socket"))
      ->type_name("DIR");
  WithVariable(app.add_option("--toolkit", flags.toolkits,
                              "Search this folder for toolkits and device libraries first"))
      ->type_name("DIR")
      ->delimiter(':')
      ->check(CLI::ExistingDirectory.description(""));
  WithVariable(
      app.add_option("--fallback-toolkit", flags.fallback_toolkits, "Search this folder last"))
      ->type_name("DIR")
      ->delimiter(':');
  WithVariable(app.add_flag("--no-search", flags.no_search,
                            "Search no folder but those of --toolkit and of requests"));
  WithVariable(app.add_option("--driver", flags.driver, "The path of libcuda.so.1, or none"))
      ->type_name("PATH");
  AddSize(app, "--max-size", flags.max_size, "The most the cache may hold");
  AddSize(app, "--memory-cache", flags.memory_cache, "How much of it is also kept in memory");
  AddSize(app, "--max-message-size", flags.max_message_size, "The largest request or reply",
          64 << 10, INT_MAX);
  WithVariable(app.add_option("--max-requests", flags.max_requests,
                              "The most requests that may wait at once"))
      ->check(CLI::Range(1, 1 << 20).description(""))
      ->capture_default_str();
  WithVariable(app.add_option("--workers", flags.workers,
                              "The most jobs at once; by default the usable CPUs"))
      ->check(CLI::Range(1, 4096).description(""))
      ->capture_default_str();
  AddSize(app, "--worker-memory", flags.worker_memory,
          "The most memory a worker may take; 0 for no limit");
  AddTime(app, "--compile-timeout", flags.compile_timeout, "The longest a job may run");
  AddTime(app, "--worker-idle-timeout", flags.worker_idle_timeout,
          "End a worker that has idled this long");
  AddTime(app, "--drain-timeout", flags.drain_timeout,
          "How long requests get to finish when the daemon stops");
  AddTime(app, "--idle-timeout", flags.idle_timeout, "Exit after this long without a request");
  app.add_option("--ready-fd", flags.ready_fd,
                 "Write 'ready', or why not, to this descriptor and close it")
      ->type_name("FD");
  app.add_flag("--detach", flags.detach, "Go on in the background, in a new process");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  std::error_code ignored;
  for (auto* paths : {&flags.toolkits, &flags.fallback_toolkits}) {
    for (std::string& path : *paths) path = std::filesystem::absolute(path, ignored);
  }
  if (!flags.driver.empty() && flags.driver != "none")
    flags.driver = std::filesystem::absolute(flags.driver, ignored);
  return flags;
}

}  // namespace cujit
