#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/flag_values.h"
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

// TOML, less the byte order mark that would become part of the first name.
class ConfigFile : public CLI::ConfigTOML {
 public:
  explicit ConfigFile(const CLI::App& app) : app_(app) {}

 private:
  std::vector<CLI::ConfigItem> from_config(std::istream& file) const override {
    const std::string text(std::istreambuf_iterator<char>(file), {});
    std::istringstream clean{std::string(absl::StripPrefix(text, "\xef\xbb\xbf"))};
    if (text.find('\0') != std::string::npos)
      throw CLI::ConfigError("--config: the file is not UTF-8 text");
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(clean);
    for (CLI::ConfigItem& item : items) {
      std::ranges::replace(item.name, '_', '-');
      if (!item.parents.empty())
        throw CLI::ConfigError("--config: the file takes no sections, such as " + item.parents[0]);
      if (app_.get_option_no_throw("--" + item.name) == nullptr)
        throw CLI::ConfigError("--config: cujitd has no flag called " + item.name);
    }
    return items;
  }

  const CLI::App& app_;
};

// Every flag has a variable: --max-size is CUJIT_MAX_SIZE.
CLI::Option* WithVariable(CLI::Option* option) {
  return option->envname("CUJIT_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                        option->get_single_name(), {{"-", "_"}})));
}

// CLI11 passes over a variable that fails its flag's check.
void CheckVariables(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    const std::string& name = option->get_envname();
    const char* value = name.empty() ? nullptr : std::getenv(name.c_str());
    if (value == nullptr || *value == '\0' || option->count() > 0) continue;
    try {
      option->add_result(value)->run_callback();
    } catch (const CLI::ParseError& error) {
      throw CLI::ValidationError(name, error.what());
    }
  }
}

CLI::Option* AddSize(CLI::App& app, const std::string& name, uint64_t& size,
                     const std::string& help, uint64_t least = 0, uint64_t most = UINT64_MAX) {
  const auto parse = [=, &size](const std::string& text) {
    if (!ParseSize(text, size))
      throw CLI::ValidationError(name, "'" + text + "' is not a size such as 512M or 10G");
    if (size < least)
      throw CLI::ValidationError(name, absl::StrCat("must be at least ", least >> 10, "K"));
    if (size > most)
      throw CLI::ValidationError(name, absl::StrCat("must be at most ", most >> 20, "M"));
  };
  return WithVariable(app.add_option_function<std::string>(name, parse, help))
      ->type_name("SIZE")
      ->default_str(size >= 1 << 30 ? absl::StrCat(size >> 30, "G")
                                    : absl::StrCat(size >> 20, "M"));
}

void AddTime(CLI::App& app, const std::string& name, absl::Duration& time, const std::string& help,
             absl::Duration zero_means = absl::InfiniteDuration()) {
  const auto parse = [=, &time](const std::string& text) {
    const std::optional<absl::Duration> given = ParseTime(text);
    if (!given) {
      throw CLI::ValidationError(name, "'" + text + "' is not a time such as 90s, 10m, 7d or inf");
    }
    time = *given == absl::ZeroDuration() ? zero_means : *given;
  };
  WithVariable(app.add_option_function<std::string>(name, parse, help))
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(time));
}

void AddCount(CLI::App& app, const std::string& name, uint32_t& count, const std::string& help,
              uint32_t most = 1 << 24) {
  WithVariable(app.add_option(name, count, help))
      ->type_name("N")
      ->check(CLI::Range(1U, most).description(""))
      ->capture_default_str();
}

template <typename Text>
CLI::Option* AddText(CLI::App& app, const std::string& name, Text& text, const std::string& type,
                     const std::string& help) {
  return WithVariable(app.add_option(name, text, help))->type_name(type);
}

void AddEndpoint(CLI::App& app, const std::string& name, std::string& address,
                 const std::string& help) {
  AddText(app, name, address, "HOST:PORT", help)->check([](const std::string& text) {
    const size_t colon = text.rfind(':');
    uint32_t port = 0;
    const bool valid = colon != std::string::npos && colon > 0 &&
                       absl::SimpleAtoi(text.substr(colon + 1), &port) && port <= UINT16_MAX;
    return valid ? "" : "'" + text + "' is not HOST:PORT, such as 127.0.0.1:7070";
  });
}

void AddNode(CLI::App& app, DaemonFlags& flags) {
  AddText(app, "--dir", flags.dir, "DIR", "The folder for the store, the lock and the sockets");
  AddText(app, "--toolkit", flags.toolkits, "DIR",
          "Search this folder for toolkits and device libraries, before the system's")
      ->delimiter(':')
      ->check(CLI::ExistingDirectory.description(""));
  AddText(app, "--fallback-toolkit", flags.fallback_toolkits, "DIR", "Search this folder last")
      ->delimiter(':');
  WithVariable(app.add_flag("--no-search", flags.no_search,
                            "Search no folder but those of --toolkit and of requests"));
  AddText(app, "--driver", flags.driver, "PATH", "The path of libcuda.so.1, or none");
  AddTime(app, "--idle-timeout", flags.idle_timeout,
          "Exit after this long without a request or a connected program");
  AddTime(app, "--drain-timeout", flags.drain_timeout,
          "How long requests get to finish when the daemon stops");
  AddEndpoint(app, "--metrics", flags.metrics, "Serve Prometheus metrics at /metrics");
  AddText(app, "--ready-fd", flags.ready_fd, "FD",
          "Write 'ready', or why not, to this descriptor and close it");
  WithVariable(app.add_flag("--detach", flags.detach, "Go on in the background, in a new process"));

  app.option_defaults()->group("Cache");
  AddSize(app, "--max-size", flags.max_size, "The most the cache may hold");
  AddSize(app, "--memory-cache", flags.memory_cache, "How much of it is also kept in memory");
  AddText(app, "--seed", flags.seeds, "FILE",
          "Also serve this file of `cujit export`, in place, to every user")
      ->delimiter(':');
  AddText(app, "--verify-hits", flags.verify_hits, "FRACTION",
          "Compile this share of hits again, and count those that differ")
      ->check([](const std::string& text) {
        double share = 0;
        const bool valid = absl::SimpleAtod(text, &share) && share >= 0 && share <= 1;
        return valid ? "" : "'" + text + "' is not a number from 0 to 1";
      });

  app.option_defaults()->group("Workers");
  AddCount(app, "--workers", flags.workers, "The most jobs at once; by default the usable CPUs",
           4096);
  AddTime(app, "--worker-idle-timeout", flags.worker_idle_timeout,
          "End a worker that has idled this long");
  WithVariable(app.add_flag(
      "--fresh-workers", flags.fresh_workers,
      "Give every job a new worker and no precompiled header, for users who distrust each other"));
  AddSize(app, "--pch-memory", flags.pch_memory,
          "The most memory for precompiled headers; 0 for none");
  WithVariable(app.add_flag("--eager-pch", flags.eager_pch,
                            "Precompile every include prefix at first sight. For testing"));
}

void AddLimits(CLI::App& app, DaemonFlags& flags) {
  app.option_defaults()->group("Limits");
  AddSize(app, "--max-message-size", flags.max_message_size, "The largest request or reply",
          64 << 10, INT_MAX);
  AddCount(app, "--max-requests", flags.max_requests, "The most requests that may wait at once");
  AddSize(app, "--max-bytes-in-flight", flags.max_bytes_in_flight,
          "The most those may hold together", 64 << 10);
  AddCount(app, "--max-connections", flags.max_connections, "The most connections to each socket");
  AddCount(app, "--max-inputs", flags.max_inputs, "The most inputs in a request");
  AddCount(app, "--max-variants", flags.max_variants,
           "The most variants in a batch, or digests in a question");
  AddSize(app, "--max-artifact-size", flags.max_artifact_size, "The largest upload", 1 << 10,
          INT_MAX);
  AddCount(app, "--max-headers", flags.max_headers,
           "The most headers a compile may have or look for");
  AddSize(app, "--max-header-size", flags.max_header_size,
          "The most bytes of a client's headers in a compile", 1 << 10);
  AddSize(app, "--max-log-size", flags.max_log_size, "The longest log of a job; 0 for no limit");
  AddSize(app, "--worker-memory", flags.worker_memory,
          "The most memory a worker may take; 0 for no limit");
  AddTime(app, "--compile-timeout", flags.compile_timeout, "The longest a job may run");
  AddTime(app, "--client-timeout", flags.client_timeout,
          "How long a client may stall in the middle of a call");
  AddTime(app, "--quarantine", flags.quarantine,
          "How long to refuse an input that has killed three workers; 0 for not at all",
          absl::ZeroDuration());
}

void AddOthers(CLI::App& app, DaemonFlags& flags) {
  app.option_defaults()->group("Other users and other nodes");
  AddText(app, "--group", flags.group, "NAME", "Admit this group's members to the sockets");
  AddText(app, "--trust-user", flags.trusted_users, "USER",
          "What this user compiles by itself and hands in serves every user")
      ->delimiter(',');
  AddEndpoint(app, "--listen", flags.listen,
              "Serve gRPC on TCP too. Beyond loopback this needs TLS, and certificates or a token");
  AddText(app, "--tls-cert", flags.tls_cert, "FILE", "The daemon's certificate chain, in PEM");
  AddText(app, "--tls-key", flags.tls_key, "FILE", "Its private key");
  AddText(app, "--tls-client-ca", flags.tls_client_ca, "FILE",
          "Admit clients whose certificates this authority has signed");
  AddText(app, "--read-only-client", flags.read_only_clients, "NAME",
          "A certificate of this name may ask and fetch, but not compile")
      ->delimiter(',');
  AddText(app, "--token-file", flags.token_file, "FILE", "Admit clients that send this token");
  AddText(app, "--read-only-token-file", flags.read_only_token_file, "FILE",
          "The same, to ask and fetch only");
  AddText(app, "--shared-cache", flags.shared_cache, "URL",
          "Share results with other nodes: file:///DIR, s3://BUCKET/PREFIX, redis://HOST:PORT, or "
          "rediss:// for TLS");
  AddText(app, "--shared-cache-key", flags.shared_cache_key, "FILE",
          "The fleet's secret, which signs those results");
  AddText(app, "--shared-cache-password-file", flags.shared_cache_password_file, "FILE",
          "The server's password");
  AddText(app, "--shared-cache-ca", flags.shared_cache_ca, "FILE",
          "The authority of its certificate. Default: the system's");
  AddTime(app, "--shared-cache-lifetime", flags.shared_cache_lifetime,
          "How long a shared result lasts");
  AddSize(app, "--shared-cache-size", flags.shared_cache_size, "The most a shared folder may hold")
      ->default_str("100G");
  WithVariable(app.add_flag("--shared-cache-read-only", flags.shared_cache_read_only,
                            "Take results from the shared cache, and write nothing to it"));
}

}  // namespace

std::variant<DaemonFlags, int> ParseDaemonFlags(int argc, char** argv) {
  DaemonFlags flags{.workers = UsableCpus()};
  CLI::App app("The cujit daemon: compiles GPU code once for every process on a node.", "cujitd");
  app.footer(
      "A TIME of 0 or inf means no limit. The command line wins over the file, and that over the "
      "environment.");
  app.set_version_flag("--version", absl::StrCat("cujitd ", kVersion));
  WithVariable(
      app.set_config("--config", "", "Read flags from this file, one to a line: max-size = 20G"))
      ->type_name("FILE");
  // Or else a missing file is an error only when the command line names it.
  const char* config = std::getenv("CUJIT_CONFIG");
  app.get_config_ptr()->required(config != nullptr && *config != '\0');
  app.config_formatter(std::make_shared<ConfigFile>(app))
      ->allow_config_extras(CLI::config_extras_mode::error);
  AddNode(app, flags);
  AddLimits(app, flags);
  AddOthers(app, flags);
  try {
    app.parse(argc, argv);
    CheckVariables(app);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  std::error_code ignored;
  for (auto* paths : {&flags.toolkits, &flags.fallback_toolkits, &flags.seeds}) {
    for (std::string& path : *paths) path = std::filesystem::absolute(path, ignored);
  }
  if (!flags.driver.empty() && flags.driver != "none")
    flags.driver = std::filesystem::absolute(flags.driver, ignored);
  return flags;
}

}  // namespace cujit
