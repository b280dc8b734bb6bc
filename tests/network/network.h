#ifndef CUJIT_TESTS_NETWORK_NETWORK_H_
#define CUJIT_TESTS_NETWORK_NETWORK_H_

#include <string>
#include <vector>

#include "tests/support/daemon.h"

namespace cujit::testing {

// A port of 127.0.0.1 that stays the test's. It refuses connections, and a server may listen on it.
class Port {
 public:
  Port();

  // From now on connections succeed and get no answer, and no server can have the port.
  void Occupy() const;

  int socket() const { return socket_.get(); }
  const std::string& number() const { return number_; }
  std::string address() const { return "127.0.0.1:" + number_; }

 private:
  UniqueFd socket_;
  std::string number_;
};

// A certificate authority. Every path that it gives is of a PEM file.
class Authority {
 public:
  struct Identity {
    std::string certificate;
    std::string key;
  };

  Authority();

  std::string certificate() const { return scratch_ / "ca.crt"; }
  // `alternative` is a subjectAltName, such as IP:127.0.0.1.
  Identity Issue(const std::string& name, const std::string& alternative = "") const;

 private:
  void MakeCertificate(const std::string& name, const std::vector<std::string>& more) const;

  const Scratch scratch_;
};

// From a daemon's log: what --listen and --metrics have become.
std::string TcpAddress(const std::string& log);
std::string MetricsUrl(const std::string& log);

// Whether cujitd ends at once with this status and says `text`.
::testing::AssertionResult DaemonRefuses(const std::vector<std::string>& flags,
                                         std::string_view text, int status = 2,
                                         const std::vector<std::string>& environment = {});

// The lines of `text` that contain `part`.
std::vector<std::string> LinesWith(const std::string& text, std::string_view part);

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_NETWORK_NETWORK_H_
