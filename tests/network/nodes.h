// What the tests of a fleet ask of its nodes.

#ifndef CUJIT_TESTS_NETWORK_NODES_H_
#define CUJIT_TESTS_NETWORK_NODES_H_

#include "tests/network/place.h"
#include "tests/network/servers.h"
#include "tests/support/look_up.h"
#include "tests/support/oracle.h"

namespace cujit::testing {

// A fixture whose nodes share one real server.
class OnValkey : public ::testing::Test {
 protected:
  Daemon::Options Node(const Strings& flags = {}) const {
    return NodeAt("redis://" + server_.port().address(), flags);
  }

  const Scratch scratch_;
  Valkey server_;
};

// Compiles the kernel of that number.
Reply Put(const Daemon& node, int number);
// The same kernel, if the header's text is Value(number).
v1::CompileRequest WithHeader(const std::string& include = "\"/value.h\"");
Reply PutWithHeader(const Daemon& node, int number);

// Whether the reply is the kernel of that number, and came about in that way.
::testing::AssertionResult Gives(const Reply& reply, int number, v1::CacheOutcome outcome);

// Looks up an action that only its caller can run, and on a miss hands in `output`. Gives what
// NextOf does.
std::string HandIn(const Daemon& node, const std::string& input, const std::string& output);

// Each waits for its state.
[[nodiscard]] bool HasWritten(const Daemon& node, uint64_t results);
[[nodiscard]] bool Recovers(const Daemon& node);
// Until the node has taken, renewed or looked at a lease that many more times.
[[nodiscard]] bool AsksAboutLeases(const Daemon& node, uint64_t times);
std::string AwaitProblem(const Daemon& node);

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_NETWORK_NODES_H_
