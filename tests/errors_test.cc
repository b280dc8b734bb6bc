// A compile error is cached like a success. A crash, a time-out and a limit are not.

#include <gtest/gtest.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "tests/support/daemon.h"
#include "tests/support/stream.h"

namespace cujit::testing {
namespace {

constexpr char kWrong[] = "__global__ void f() { oops; }";

TEST(Errors, AreCachedWithTheirLogAcrossARestart) {
  Daemon daemon;
  for (const v1::CompileRequest& request : {Request({kWrong}), Request({kCaller, kSaxpy})}) {
    const Reply first = daemon.Compile(request);
    ASSERT_TRUE(IsRejected(first, "ndefined"));
    EXPECT_EQ(first->cache(), v1::CACHE_OUTCOME_MISS);
    daemon.Restart();
    const Reply again = daemon.Compile(request);
    EXPECT_EQ(again->cache(), v1::CACHE_OUTCOME_HIT);
    EXPECT_FALSE(again->success());
    EXPECT_TRUE(again->compiler_verdict());
    EXPECT_EQ(again->error(), first->error());
    EXPECT_EQ(again->log(), first->log());
    EXPECT_EQ(again->steps().rbegin()->result_code(), first->steps().rbegin()->result_code());
    EXPECT_EQ(daemon.Stats().compiles(), 0);
    EXPECT_EQ(daemon.Stats().rejected(), 1);
  }
}

TEST(Errors, EndWhenTheHeaderThatWasMissingOrWrongIsMended) {
  const Daemon daemon;
  const auto compile = [&](const Stream::Files& files) {
    return Stream(daemon.socket(), Request({"#include \"/a.h\"\n"}), files).Finish();
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(IsRejected(compile({}), "open source file"));
    EXPECT_TRUE(IsRejected(compile({{"/a.h", kWrong}}), "\"oops\" is undefined"));
    EXPECT_TRUE(Succeeds(compile({{"/a.h", kSaxpy}})));
    EXPECT_EQ(daemon.Stats().compiles(), 3);
  }
}

TEST(Errors, ThatDependOnTheTimeAreNotCached) {
  const Daemon daemon;
  for (int i = 0; i < 2; ++i)
    EXPECT_TRUE(IsRejected(daemon.Compile(Request({"static_assert(false, __TIME__);"})), "assert"));
  EXPECT_EQ(daemon.Stats().not_stored().time_macro(), 2);
}

TEST(Errors, ThatALimitOfTheDaemonsCausesAreNotCached) {
  std::string large = "__device__ const int table[] = {";
  for (int i = 0; i < 2'000'000; ++i) large += "1,";
  const std::pair<const char*, std::string> cases[] = {{"--max-log-size=10", kWrong},
                                                       {"--compile-timeout=200ms", Runaway()},
                                                       {"--worker-memory=200M", large + "};"}};
  for (const auto& [flag, source] : cases) {
    SCOPED_TRACE(flag);
    const Daemon daemon({.flags = {flag}});
    // An upload would be an entry too.
    const Client client({.dir = daemon.dir(), .upload_large_inputs = false});
    for (int i = 0; i < 2; ++i) {
      const v1::CompileResponse reply =
          client.Compile(Request({source})).value_or(v1::CompileResponse());
      EXPECT_FALSE(reply.success());
      EXPECT_FALSE(reply.compiler_verdict());
    }
    EXPECT_EQ(daemon.Stats().compiles(), 2);
    EXPECT_EQ(daemon.Stats().store().entries(), 0);
  }
}

TEST(Errors, AWorkersCrashIsNotCached) {
  const Daemon daemon;
  const v1::CompileRequest request = Request({"#include \"/a.h\"\n"});
  Stream doomed(daemon.socket(), request, {{"/a.h", kSaxpy}});
  ASSERT_TRUE(doomed.AwaitQuestion());
  kill(ChildrenOf(daemon.pid()).at(0), SIGKILL);
  EXPECT_TRUE(HasStatus(doomed.Finish().status(), absl::StatusCode::kInternal, "crashed"));
  EXPECT_TRUE(Succeeds(Stream(daemon.socket(), request, {{"/a.h", kSaxpy}}).Finish()));
}

}  // namespace
}  // namespace cujit::testing
