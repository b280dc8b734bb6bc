#include "tests/network/nodes.h"

namespace cujit::testing {

Reply Put(const Daemon& node, int number) { return node.Compile(Request({Numbered(number)})); }

v1::CompileRequest WithHeader(const std::string& include) {
  return Request(
      {"#include " + include + "\nextern \"C\" __global__ void put(int* x) { *x = VALUE; }"});
}

Reply PutWithHeader(const Daemon& node, int number) {
  return Stream(node.socket(), WithHeader(), {{"/value.h", Value(number)}}).Finish();
}

::testing::AssertionResult Gives(const Reply& reply, int number, v1::CacheOutcome outcome) {
  if (::testing::AssertionResult result = Succeeds(reply); !result) return result;
  if (reply->binary() != MakeCubin(Numbered(number)))
    return ::testing::AssertionFailure() << "it is another binary";
  if (reply->cache() == outcome) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << v1::CacheOutcome_Name(reply->cache());
}

std::string HandIn(const Daemon& node, const std::string& input, const std::string& output) {
  return HandInOnAMiss(Stream(node.local_socket(), LookUpOf(input)), output);
}

bool HasWritten(const Daemon& node, uint64_t results) {
  return Eventually([&] { return node.Stats().fleet().writes() == results; });
}

bool Recovers(const Daemon& node) {
  return Eventually([&] { return node.Stats().fleet().problem().empty(); });
}

bool AsksAboutLeases(const Daemon& node, uint64_t times) {
  const uint64_t goal = node.Stats().fleet().lease_requests() + times;
  return Eventually([&] { return node.Stats().fleet().lease_requests() >= goal; });
}

std::string AwaitProblem(const Daemon& node) {
  std::string problem;
  EXPECT_TRUE(Eventually([&] { return !(problem = node.Stats().fleet().problem()).empty(); }));
  return problem;
}

}  // namespace cujit::testing
