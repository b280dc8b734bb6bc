// Metrics, the log line, and flags from a file or the environment.

#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/network/network.h"
#include "tests/support/stream.h"

namespace cujit::testing {
namespace {

using Strings = std::vector<std::string>;
using Settings = std::map<std::string, std::string>;

// By "TYPE NAME{LABEL=TEXT}".
std::map<std::string, double> Scrape(const std::string& log) {
  const Outcome outcome = Execute(
      {.arguments = {Pinned("python"), "-B", Runfile("tests/network/scrape.py"), MetricsUrl(log)},
       .environment = {"PYTHONPATH=" + GetEnv("CUJIT_TEST_PROMETHEUS_CLIENT")}});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  std::map<std::string, double> samples;
  for (const std::string& line : LinesWith(outcome.out, "")) {
    const size_t space = line.rfind(' ');
    EXPECT_TRUE(samples.emplace(line.substr(0, space), std::stod(line.substr(space))).second)
        << line;
  }
  return samples;
}

v1::CompileRequest Held() { return Request({"#include \"/k.h\""}); }

TEST(Metrics, APrometheusParserReadsWhatTheDaemonDid) {
  const Daemon daemon({.flags = {"--metrics=127.0.0.1:0", "--workers=1", "--max-size=1G"}});
  Stream first(daemon.socket(), Held(), {{"/k.h", kSaxpy}});
  ASSERT_TRUE(first.AwaitQuestion());
  Stream joiner(daemon.socket(), Held(), {{"/k.h", kSaxpy}});
  Stream queued(daemon.socket(), Request({Numbered(1)}), {});
  ASSERT_TRUE(daemon.Reaches([](const auto& workers) { return workers.waiting() == 3; }));
  std::map<std::string, double> samples = Scrape(daemon.Log());
  EXPECT_EQ(samples.at("gauge cujit_queued_jobs{}"), 1);
  EXPECT_EQ(samples.at("gauge cujit_waiting_steps{}"), 3);
  EXPECT_EQ(samples.at("gauge cujit_workers{state=busy}"), 1);
  EXPECT_EQ(samples.at("gauge cujit_workers_limit{}"), 1);

  for (Stream* stream : {&first, &joiner, &queued}) ASSERT_TRUE(Succeeds(stream->Finish()));
  for (int i = 0; i < 3; ++i) daemon.Make(Request({Numbered(1)}));
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(IsRejected(daemon.Compile(Request({"bad"})), "error"));
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(IsMistake(daemon.Compile(Request({})), "no inputs"));
  samples = Scrape(daemon.Log());
  for (const auto& [outcome, count] : std::map<std::string, int>{
           {"joined", 1}, {"miss", 2}, {"hit", 3}, {"rejected", 4}, {"error", 5}}) {
    const std::string label = "outcome=" + outcome + "}";
    EXPECT_EQ(samples.at("counter cujit_requests_total{" + label), count);
    EXPECT_EQ(samples.at("histogram cujit_request_seconds_count{" + label), count);
    EXPECT_EQ(samples.at("histogram cujit_request_seconds_bucket{le=+Inf," + label), count);
    EXPECT_GT(samples.at("histogram cujit_request_seconds_sum{" + label), 0);
  }
  const v1::GetStatsResponse stats = daemon.Stats();
  EXPECT_EQ(samples.at("counter cujit_compiles_total{}"), 3);
  EXPECT_EQ(samples.at("counter cujit_tool_compiles_total{tool=nvrtc}"), 3);
  EXPECT_GT(stats.saved_seconds(), 0);
  EXPECT_NEAR(samples.at("counter cujit_saved_seconds_total{}"), stats.saved_seconds(), 1e-6);
  EXPECT_EQ(samples.at("gauge cujit_store_up{}"), 1);
  EXPECT_EQ(samples.at("gauge cujit_store_entries{}"), 3);
  EXPECT_EQ(samples.at("gauge cujit_store_bytes{}"), stats.store().size_bytes());
  EXPECT_EQ(samples.at("gauge cujit_store_limit_bytes{}"), 1 << 30);
  EXPECT_FALSE(samples.contains("gauge cujit_fleet_up{}"));
}

TEST(Metrics, TheyShowASharedCacheThatIsDown) {
  const Scratch scratch;
  const Port dead;
  const Daemon daemon(
      {.flags = {"--metrics=127.0.0.1:0", "--shared-cache=redis://" + dead.address(),
                 "--shared-cache-key=" + scratch.Write("key", std::string(16, 'k'))}});
  ASSERT_TRUE(Eventually([&] { return Contains(daemon.Log(), "Skipping the shared cache"); }));
  daemon.Make(Request({kSaxpy}));
  const std::map<std::string, double> samples = Scrape(daemon.Log());
  EXPECT_EQ(samples.at("gauge cujit_fleet_up{}"), 0);
  EXPECT_EQ(samples.at("counter cujit_fleet_events_total{event=error}"), 1);
  EXPECT_EQ(samples.at("counter cujit_fleet_events_total{event=miss}"), 1);
  EXPECT_EQ(samples.at("counter cujit_fleet_events_total{event=hit}"), 0);
}

TEST(Metrics, APortThatIsTakenStopsTheStart) {
  const Port taken;
  taken.Occupy();
  EXPECT_TRUE(DaemonRefuses({"--metrics=" + taken.address()},
                            "cannot serve metrics on " + taken.address(), 3));
}

TEST(LogLine, ThereIsOneForEachRequestThatIsNotAHit) {
  const Daemon daemon;
  const Reply made = daemon.Compile(Request({kSaxpy}));
  daemon.Make(Request({kSaxpy}));
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({"bad"})), "error"));
  EXPECT_TRUE(IsMistake(daemon.Compile(Request({})), "no inputs"));
  const Strings lines = LinesWith(daemon.Log(), "] compile ");
  ASSERT_EQ(lines.size(), 3) << daemon.Log();
  EXPECT_TRUE(Contains(lines[0], "compile outcome=miss user=" + std::to_string(getuid()) +
                                     " name=\"in1\" inputs=1 seconds="));
  EXPECT_TRUE(lines[0].ends_with(" size=" + std::to_string(made->size()) +
                                 " stored=true digest=" + made->digest()))
      << lines[0];
  EXPECT_TRUE(Contains(lines[1], "outcome=rejected"));
  EXPECT_TRUE(Contains(lines[1], " error=\""));
  EXPECT_TRUE(Contains(lines[2], "outcome=error"));
  EXPECT_TRUE(lines[2].ends_with(" status=INVALID_ARGUMENT error=\"the request has no inputs\""));
}

TEST(LogLine, AnyNameStaysTextOnOneLine) {
  const Daemon daemon;
  const std::string long_name = std::string(399, 'x') + "é.cu";
  const std::pair<std::string, std::string> names[] = {
      {"größe_核.cu", "größe_核.cu"},
      {"it's \"a\\b\"\n\x1b.cu", R"(it's \"a\\b\"\u000a\u001b.cu)"},
      {"latin\xe9.cu", R"(latin\ufffd.cu)"},
      {long_name, long_name.substr(0, 399) + R"(\ufffd...)"}};
  for (const auto& [name, logged] : names) {
    v1::CompileRequest request = Request({"bad"});
    request.mutable_inputs(0)->set_name(name);
    EXPECT_FALSE(Succeeds(daemon.Compile(request)));
    EXPECT_TRUE(Contains(daemon.Log(), " name=\"" + logged + "\" inputs=1"));
  }
  const Outcome decoded = Execute(
      {.arguments = {Pinned("python"), "-c",
                     "import sys; print(len(sys.stdin.buffer.read().decode().splitlines()))"},
       .input = daemon.Log()});
  EXPECT_EQ(decoded.out, "5\n") << decoded.err << daemon.Log();
}

std::string VariableOf(const std::string& flag) {
  return "CUJIT_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag, {{"-", "_"}}));
}

// Each flag of --help but those that set nothing, with the word that follows it.
Settings AllFlags() {
  Settings flags;
  for (const std::string& line :
       LinesWith(Execute({{Runfile("deploy/bin/cujitd"), "--help"}}).out, "(Env:")) {
    std::string name;
    std::string type;
    std::istringstream(line) >> name >> type;
    flags[name.substr(2)] = type;
  }
  EXPECT_EQ(flags.erase("config"), 1);
  return flags;
}

// A daemon that has no flags but those it is given.
class Configured {
 public:
  Configured(const Strings& flags, const Strings& environment) {
    Command command{{Runfile("deploy/bin/cujitd")}, environment};
    command.environment.push_back("HOME=" + home_.path());
    command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
    process_.emplace(command);
    EXPECT_TRUE(
        Eventually([&] { return Contains(Log(), " serves ") || !IsAlive(process_->pid()); }));
    EXPECT_TRUE(IsAlive(process_->pid())) << Log();
  }

  std::string Log() const { return process_->Errors(); }

 private:
  const Scratch home_;
  std::optional<Child> process_;
};

TEST(Config, EveryFlagCanComeFromTheFileOrTheEnvironment) {
  const Scratch scratch;
  const Authority authority;
  const auto [certificate, key] = authority.Issue("node", "IP:127.0.0.1");
  const Port dead;
  const std::string seed = scratch / "seed";
  ASSERT_EQ(Daemon().Run({"export", seed}).status, 0);
  const Settings settings = {{"dir", scratch / "the dæmon"},
                             {"toolkit", scratch.path() + ":" + PinnedToolkit()},
                             {"fallback-toolkit", scratch.path()},
                             {"no-search", "true"},
                             {"driver", "none"},
                             {"idle-timeout", "1d"},
                             {"drain-timeout", "5"},
                             {"metrics", "127.0.0.1:0"},
                             {"ready-fd", "1"},
                             {"detach", "false"},
                             {"max-size", "1.5 GiB"},
                             {"memory-cache", "1M"},
                             {"seed", seed + ":" + seed},
                             {"verify-hits", "1"},
                             {"workers", "3"},
                             {"worker-idle-timeout", "inf"},
                             {"fresh-workers", "true"},
                             {"pch-memory", "0"},
                             {"eager-pch", "false"},
                             {"max-message-size", "5M"},
                             {"max-requests", "11"},
                             {"max-bytes-in-flight", "7M"},
                             {"max-connections", "12"},
                             {"max-inputs", "13"},
                             {"max-variants", "18"},
                             {"max-artifact-size", "19M"},
                             {"max-headers", "14"},
                             {"max-header-size", "15K"},
                             {"max-log-size", "16K"},
                             {"worker-memory", "17G"},
                             {"compile-timeout", "1m30s"},
                             {"client-timeout", "30s"},
                             {"quarantine", "1h"},
                             {"group", std::to_string(getgid())},
                             {"trust-user", "root,cert:builder"},
                             {"listen", "127.0.0.1:0"},
                             {"tls-cert", certificate},
                             {"tls-key", key},
                             {"tls-client-ca", authority.certificate()},
                             {"read-only-client", "other,node"},
                             {"token-file", scratch.Write("token", "one")},
                             {"read-only-token-file", scratch.Write("reader", "two")},
                             {"shared-cache", "rediss://cujit@" + dead.address()},
                             {"shared-cache-key", scratch.Write("key", std::string(16, 'k'))},
                             {"shared-cache-password-file", scratch.Write("password", "three")},
                             {"shared-cache-ca", authority.certificate()},
                             {"shared-cache-lifetime", "7d"},
                             {"shared-cache-size", "0"},
                             {"shared-cache-read-only", "true"}};
  const std::string help = Execute({{Runfile("deploy/bin/cujitd"), "--help"}}).out;
  EXPECT_EQ(LinesWith(help, "  --").size(), AllFlags().size() + 3) << help;
  for (const auto& [flag, type] : AllFlags()) EXPECT_TRUE(settings.contains(flag)) << flag;

  std::string file;
  Strings environment;
  for (const auto& [flag, value] : settings) {
    file += absl::StrCat(flag, " = \"", value, "\"\n");
    environment.push_back(VariableOf(flag) + "=" + value);
  }
  for (const Strings& variables : {environment, {"CUJIT_CONFIG=" + scratch.Write("conf", file)}}) {
    SCOPED_TRACE(variables[0]);
    const Configured daemon({}, variables);
    const auto remote = [&](ClientOptions options) {
      options.address = TcpAddress(daemon.Log());
      options.ca_file = authority.certificate();
      return Client(std::move(options)).Compile(Request({kSaxpy}));
    };
    EXPECT_TRUE(Succeeds(remote({.token_file = scratch / "token"})));
    EXPECT_TRUE(absl::IsPermissionDenied(remote({.token_file = scratch / "reader"}).status()));
    EXPECT_TRUE(absl::IsPermissionDenied(
        remote({.certificate_file = certificate, .key_file = key}).status()));

    const Client client({.dir = settings.at("dir"), .start_daemon = false});
    EXPECT_TRUE(Succeeds(client.Compile(Request({kSaxpy}))));
    EXPECT_EQ(client.GetStats()->seeds_size(), 2);
    EXPECT_EQ(client.GetStats()->fleet().dropped_writes(), 0);
    const v1::GetCapabilitiesResponse node = *client.GetCapabilities();
    EXPECT_TRUE(node.confinement().fresh_workers());
    const v1::Limits& limits = node.limits();
    EXPECT_EQ(
        absl::StrCat(limits.workers(), " ", limits.max_message_bytes() >> 20, " ",
                     limits.max_requests(), " ", limits.max_bytes_in_flight() >> 20, " ",
                     limits.max_connections(), " ", limits.max_inputs(), " ", limits.max_headers(),
                     " ", limits.max_header_bytes() >> 10, " ", limits.max_log_bytes() >> 10, " ",
                     limits.max_worker_memory_bytes() >> 30, " ", limits.max_compile_seconds()),
        "3 5 11 7 12 13 14 15 16 17 90");
    const std::map<std::string, double> samples = Scrape(daemon.Log());
    EXPECT_EQ(samples.at("gauge cujit_store_limit_bytes{}"), 1536 << 20);
    EXPECT_GT(samples.at("counter cujit_verified_hits_total{}"), 0);
    EXPECT_EQ(samples.at("gauge cujit_fleet_up{}"), 0);
  }
}

TEST(Config, AWrongValueIsRefusedWhereverItComesFrom) {
  const Scratch scratch;
  int tried = 0;
  for (const auto& [flag, type] : AllFlags()) {
    // Any text will do for these, or they are read only together with another flag.
    if (flag == "dir" || flag == "fallback-toolkit" || flag == "driver" ||
        flag == "read-only-client" || (flag.starts_with("shared-cache") && type != "TIME"))
      continue;
    SCOPED_TRACE(flag);
    ++tried;
    const std::string file = scratch.Write("conf", flag + " = nonsense");
    EXPECT_TRUE(DaemonRefuses({"--config", file}, "nonsense"));
    EXPECT_TRUE(DaemonRefuses({}, "nonsense", 2, {VariableOf(flag) + "=nonsense"}));
  }
  EXPECT_GT(tried, 30);
}

TEST(Config, AFileWorksAsPeopleSaveIt) {
  const Scratch scratch;
  const std::string file = scratch.Write(
      "cujitd.conf",
      absl::StrCat("\xef\xbb\xbfworkers = 3\r\n\r\n# Größe\r\n  max_size=2G  # Half the disk.\r\n",
                   "listen = 127.0.0.1:0\r\ntoolkit = [\"", scratch.path(), "\", \"",
                   PinnedToolkit(),
                   "\"]\r\nno-search\r\ndriver = 'none'\r\ndir = ", scratch / "dæmon"));
  const Configured daemon({"--config", file}, {});
  const Client client({.address = TcpAddress(daemon.Log())});
  const absl::StatusOr<v1::GetStatsResponse> stats = client.GetStats();
  ASSERT_TRUE(stats.ok()) << stats.status();
  EXPECT_EQ(stats->workers().limit(), 3);
  EXPECT_EQ(stats->store().max_size_bytes(), uint64_t{2} << 30);
  EXPECT_EQ(stats->daemon().folder(), scratch / "dæmon");
  EXPECT_TRUE(Succeeds(client.Compile(Request({kSaxpy}))));
}

TEST(Config, TheCommandLineWinsOverTheFileAndThatOverTheEnvironment) {
  const Scratch scratch;
  const Configured daemon(
      {"--dir", scratch / "daemon", "--no-search", "--driver=none", "--max-inputs=1", "--config",
       scratch.Write("conf", "max-inputs = 2\nmax-headers = 2\n")},
      {"CUJIT_MAX_INPUTS=3", "CUJIT_MAX_HEADERS=3", "CUJIT_MAX_REQUESTS=3", "CUJIT_WORKERS="});
  const v1::Limits limits =
      Client({.dir = scratch / "daemon", .start_daemon = false}).GetCapabilities()->limits();
  EXPECT_EQ(limits.max_inputs(), 1);
  EXPECT_EQ(limits.max_headers(), 2);
  EXPECT_EQ(limits.max_requests(), 3);
}

TEST(Config, AFileThatCannotBeAppliedIsRefused) {
  const Scratch scratch;
  const std::pair<std::string, std::string> mistakes[] = {
      {"max-sise = 2G", "no flag called max-sise"},
      {"[cache]\nmax-size = 2G", "no sections"},
      {"workers = 1\nworkers = 2", "--workers"},
      {std::string("\xff\xfew\0o\0", 6), "not UTF-8"}};
  for (const auto& [text, message] : mistakes)
    EXPECT_TRUE(DaemonRefuses({"--config", scratch.Write("conf", text)}, message));
  EXPECT_TRUE(DaemonRefuses({"--config", scratch / "absent"}, "absent"));
  EXPECT_TRUE(DaemonRefuses({}, "absent", 2, {"CUJIT_CONFIG=" + scratch / "absent"}));
}

}  // namespace
}  // namespace cujit::testing
