#include "tests/network/network.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace cujit::testing {
namespace {

// The word after "and" in the line that says what the daemon serves.
std::string Served(const std::string& log, bool http) {
  const std::vector<std::string> words = absl::StrSplit(LinesWith(log, " serves ").at(0), ' ');
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] == "and" && words[i].starts_with("http://") == http) return words[i];
  }
  ADD_FAILURE() << "no such address in " << log;
  return "unix:/nonexistent";
}

}  // namespace

Port::Port() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int yes = 1;
  setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  PCHECK(bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
  PCHECK(getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size) == 0);
  number_ = std::to_string(ntohs(address.sin_port));
}

void Port::Occupy() const { PCHECK(listen(socket_.get(), SOMAXCONN) == 0); }

Authority::Authority() { MakeCertificate("ca", {}); }

Authority::Identity Authority::Issue(const std::string& name,
                                     const std::string& alternative) const {
  std::vector<std::string> more = {"-CA",    "ca.crt",  "-CAkey",
                                   "ca.key", "-addext", "basicConstraints=CA:FALSE"};
  if (!alternative.empty()) more.insert(more.end(), {"-addext", "subjectAltName=" + alternative});
  MakeCertificate(name, more);
  return {scratch_ / (name + ".crt"), scratch_ / (name + ".key")};
}

void Authority::MakeCertificate(const std::string& name,
                                const std::vector<std::string>& more) const {
  Command command{.arguments = {Pinned("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=" + name,
                                "-keyout", name + ".key", "-out", name + ".crt"},
                  .folder = scratch_.path()};
  command.arguments.insert(command.arguments.end(), more.begin(), more.end());
  const Outcome outcome = Execute(command);
  CHECK_EQ(outcome.status, 0) << outcome.err;
}

std::string TcpAddress(const std::string& log) { return Served(log, /*http=*/false); }
std::string MetricsUrl(const std::string& log) { return Served(log, /*http=*/true); }

::testing::AssertionResult DaemonRefuses(const std::vector<std::string>& flags,
                                         std::string_view text, int status,
                                         const std::vector<std::string>& environment) {
  const Scratch scratch;
  Command command{.arguments = {Runfile("deploy/bin/cujitd"), "--dir", scratch / "daemon"},
                  .environment = environment};
  command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
  Child daemon(command);
  const auto serves = [&] { return absl::StrContains(daemon.Errors(), " serves "); };
  if (!Eventually([&] { return !IsAlive(daemon.pid()) || serves(); }) || serves())
    return ::testing::AssertionFailure() << "it runs: " << daemon.Errors();
  const Outcome outcome = daemon.Wait();
  if (outcome.status != status)
    return ::testing::AssertionFailure() << "status " << outcome.status << ": " << outcome.err;
  return Contains(outcome.err, text);
}

std::vector<std::string> LinesWith(const std::string& text, std::string_view part) {
  return absl::StrSplit(text, '\n', [&](std::string_view line) {
    return !line.empty() && absl::StrContains(line, part);
  });
}

}  // namespace cujit::testing
