// The caller as executor: look up, lease, hand in. users_test.cc has what other users may see of
// it.

#include <gtest/gtest.h>

#include <list>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "tests/support/daemon.h"
#include "tests/support/look_up.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

using absl::StatusCode;

class Leases : public ::testing::TestWithParam<std::string> {
 protected:
  explicit Leases(Strings flags = {"--client-timeout=10m", "--max-message-size=4M"})
      : daemon({.flags = std::move(flags)}) {}

  Stream Ask(const v1::CompileWithFilesRequest& opening, Stream::Files files = {}) const {
    return {daemon.dir() + "/" + GetParam() + ".sock", opening, std::move(files)};
  }
  // With a lease that outlasts the test.
  Stream Ask(const std::string& input = "a", Stream::Files files = {}) const {
    return Ask(LookUpOf(input, "lease_seconds: 600"), std::move(files));
  }
  std::string FirstAnswer(const std::string& input = "a", Stream::Files files = {}) const {
    Stream stream = Ask(input, std::move(files));
    return NextOf(stream);
  }
  bool AreWaiting(uint64_t count) const {
    return daemon.Reaches([&](const v1::WorkerStats& now) { return now.waiting() == count; });
  }

  Daemon daemon;
};

TEST_P(Leases, WhatIsHandedInIsFoundAgainWhole) {
  Stream first = Ask();
  ASSERT_EQ(NextOf(first), "lease");
  first.HandIn(R"(outcome { log: "a \000 log" outputs { name: "out" data: "\000\377" }
                            outputs { name: "empty" } })");
  const v1::LookUpResult made = first.Next()->looked_up();
  EXPECT_EQ(made.cache(), v1::CACHE_OUTCOME_MISS);
  EXPECT_TRUE(made.stored());

  daemon.Restart();
  const v1::LookUpResult found = Ask().Next()->looked_up();
  EXPECT_EQ(found.cache(), v1::CACHE_OUTCOME_HIT);
  EXPECT_EQ(found.outcome().SerializeAsString(), made.outcome().SerializeAsString());
  EXPECT_EQ(found.outcome().log(), std::string("a \0 log", 7));
  EXPECT_EQ(found.outcome().outputs_size(), 2);
  EXPECT_EQ(FirstAnswer("b"), "lease");
  EXPECT_TRUE(Contains(daemon.Run({"stats"}).out, "demo"));
}

TEST_P(Leases, ALargeOutcomeAndAnErrorAreKeptToo) {
  const std::string large = Noise(3 << 20, 1);
  Stream holder = Ask();
  ASSERT_EQ(NextOf(holder), "lease");
  holder.HandIn(OutcomeOf(absl::CEscape(large)));
  EXPECT_TRUE(NextOf(holder) == "miss: " + large);
  EXPECT_TRUE(FirstAnswer() == "hit: " + large);

  Stream failing = Ask("b");
  ASSERT_EQ(NextOf(failing), "lease");
  failing.HandIn("outcome { result_code: 1 error: 'no' }");
  EXPECT_EQ(NextOf(failing), "miss: no");
  EXPECT_EQ(FirstAnswer("b"), "hit: no");
}

TEST_P(Leases, ItIsDoneOnceForAllWhoAsk) {
  Stream holder = Ask();
  ASSERT_EQ(NextOf(holder), "lease");
  std::list<Stream> others;
  for (int i = 0; i < 7; ++i) others.emplace_back(daemon.socket(), LookUpOf("a"));
  ASSERT_TRUE(AreWaiting(8));
  holder.HandIn(OutcomeOf("made"));
  for (Stream& other : others) EXPECT_EQ(NextOf(other), "joined: made");
  EXPECT_EQ(daemon.Stats().leases().granted(), 1);
  EXPECT_EQ(daemon.Stats().leases().handed_in(), 1);
}

TEST_P(Leases, AnOutcomeServesOnlyThoseWithTheFilesThatItWasMadeFrom) {
  Stream holder = Ask();
  ASSERT_EQ(NextOf(holder), "lease");
  holder.HandIn("files { path: 'a.h' file { type: FILE_TYPE_REGULAR data: '1' } }");
  // It gets a lease of its own while the first is still held.
  EXPECT_EQ(FirstAnswer("a", {{"a.h", "2"}}), "lease");
  holder.HandIn("files { path: 'b.h' file { type: FILE_TYPE_ABSENT } }" + OutcomeOf("one"));
  ASSERT_EQ(NextOf(holder), "miss: one");
  EXPECT_EQ(FirstAnswer("a", {{"a.h", "1"}}), "hit: one");
  EXPECT_EQ(FirstAnswer("a", {{"a.h", "1"}, {"b.h", ""}}), "lease");
}

TEST_P(Leases, WhatMayNotRepeatServesThoseWhoWaitAndIsNotKept) {
  Stream holder = Ask();
  ASSERT_EQ(NextOf(holder), "lease");
  Stream other = Ask();
  ASSERT_TRUE(AreWaiting(2));
  holder.HandIn("do_not_store: true " + OutcomeOf("now"));
  EXPECT_FALSE(holder.Next()->looked_up().stored());
  EXPECT_EQ(NextOf(other), "joined: now");
  EXPECT_EQ(FirstAnswer(), "lease");
}

TEST_P(Leases, AHolderThatDiesPassesTheLeaseOn) {
  auto holder = std::make_unique<Stream>(Ask());
  ASSERT_EQ(NextOf(*holder), "lease");
  Stream next = Ask();
  ASSERT_TRUE(AreWaiting(2));
  holder.reset();
  ASSERT_EQ(NextOf(next), "lease");
  next.HandIn(OutcomeOf("second"));
  EXPECT_EQ(NextOf(next), "miss: second");
}

TEST_P(Leases, AHolderThatFreezesLosesTheLeaseAndStillGetsItsOwnAnswer) {
  Stream frozen = Ask(LookUpOf("a", "lease_seconds: 0.2"));
  ASSERT_EQ(NextOf(frozen), "lease");
  Stream next = Ask();
  ASSERT_EQ(NextOf(next), "lease");
  next.HandIn(OutcomeOf("second"));
  EXPECT_EQ(NextOf(next), "miss: second");
  EXPECT_EQ(daemon.Stats().leases().lapsed(), 1);
  frozen.HandIn(OutcomeOf("late"));
  EXPECT_EQ(NextOf(frozen), "miss: late");
}

TEST_P(Leases, AHolderThatRenewsKeepsTheLeaseBeyondItsTerm) {
  Stream holder = Ask(LookUpOf("a", "lease_seconds: 2"));
  ASSERT_EQ(NextOf(holder), "lease");
  Stream other = Ask();
  for (int i = 0; i < 30; ++i) {
    absl::SleepFor(absl::Milliseconds(100));
    holder.HandIn("");
  }
  holder.HandIn(OutcomeOf("slow"));
  EXPECT_EQ(NextOf(other), "joined: slow");
}

TEST_P(Leases, RubbishFailsOnlyTheCallThatHandsItIn) {
  const std::string refused = "files { path: 'a.h' file { type: FILE_TYPE_REFUSED } }";
  const std::string absent = "files { path: 'a.h' file { type: FILE_TYPE_ABSENT } }";
  const std::pair<std::string, const char*> cases[] = {
      {"files {}", "must send `hand_in`"},
      {"hand_in { outcome { outputs { name: 'x' } outputs { name: 'x' } } }", "the same name"},
      {"hand_in { files { path: 'a.h' } outcome {} }", "no known type"},
      {"hand_in { " + absent + absent + " outcome {} }", "listed twice"},
      {"hand_in { " + refused + " outcome {} }", "refuses"},
      {"hand_in { " + OutcomeOf(std::string(5 << 20, 'x')) + " }", "larger than max"}};
  for (const auto& [message, complaint] : cases) {
    SCOPED_TRACE(complaint);
    Stream holder = Ask(std::to_string(message.size()));
    ASSERT_EQ(NextOf(holder), "lease");
    Stream next = Ask(std::to_string(message.size()));
    ASSERT_TRUE(AreWaiting(2));
    holder.call().Send(Opening(message));
    EXPECT_TRUE(Contains(NextOf(holder), complaint));
    ASSERT_EQ(NextOf(next), "lease");
    next.HandIn(OutcomeOf("good"));
    EXPECT_EQ(NextOf(next), "miss: good");
  }
}

TEST_P(Leases, TheDigestsThatACallerClaimsAreIgnored) {
  const auto with_input = [&](char filler) {
    v1::CompileWithFilesRequest opening = LookUpOf(std::string(1 << 20, filler));
    opening.mutable_look_up()->mutable_action()->mutable_inputs(0)->set_digest(
        std::string(32, 'd'));
    return Ask(opening);
  };
  Stream holder = with_input('a');
  ASSERT_EQ(NextOf(holder), "lease");
  const std::string digest = daemon.Compile(Request({kSaxpy}))->digest();
  std::string claimed;
  ASSERT_TRUE(absl::HexStringToBytes(digest, &claimed));
  holder.HandIn("outcome { outputs { name: 'out' data: 'forged' digest: '" +
                absl::CEscape(claimed) + "' } }");
  ASSERT_EQ(NextOf(holder), "miss: forged");
  EXPECT_TRUE(daemon.client().GetArtifact(digest)->binary() == MakeCubin(kSaxpy));
  Stream other = with_input('b');
  EXPECT_EQ(NextOf(other), "lease");
}

TEST_P(Leases, AToolsNameIsChecked) {
  const auto status_for = [&](const std::string& tool) {
    return Ask(Opening("look_up { action { tool: '" + tool + "' } }")).Next().status();
  };
  EXPECT_TRUE(HasStatus(status_for(""), StatusCode::kInvalidArgument, "lower-case letters"));
  EXPECT_TRUE(HasStatus(status_for("a\\nb"), StatusCode::kInvalidArgument, "lower-case letters"));
  EXPECT_TRUE(HasStatus(status_for("nvrtc"), StatusCode::kInvalidArgument, "daemon's own tools"));
  for (int i = 0; i < 64; ++i) ASSERT_TRUE(status_for(absl::StrCat("tool-", i)).ok());
  EXPECT_TRUE(HasStatus(status_for("more"), StatusCode::kResourceExhausted, "64 tools"));
}

// A compile with a build of NVRTC that the daemon lacks.
v1::CompileWithFilesRequest ForeignCompile(const std::string& lease = "lease_seconds: 600") {
  return Opening(lease + R"( compile { inputs { data: "source" } verbatim { flags: "-arch=sm_90"
      nvrtc { build_id: "0123" builtins_build_id: "4567" version: "13.0" } } })");
}

TEST_P(Leases, ACompileIsLeasedOnlyToACallerThatOffersAndMustGiveGpuCode) {
  EXPECT_TRUE(HasStatus(Ask(ForeignCompile("")).Next().status(), StatusCode::kFailedPrecondition,
                        "lacks the NVRTC"));
  Stream rubbish = Ask(ForeignCompile());
  EXPECT_EQ(rubbish.Next()->lease().action().tool_build(), "0123+4567");
  rubbish.HandIn("outcome { outputs { name: 'code' data: 'not code' } }");
  EXPECT_TRUE(HasStatus(rubbish.Next().status(), StatusCode::kInvalidArgument, "GPU code"));

  const std::string cubin = MakeCubin(kSaxpy);
  Stream holder = Ask(ForeignCompile());
  ASSERT_EQ(NextOf(holder), "lease");
  holder.HandIn("outcome { outputs { name: 'code' data: '" + absl::CEscape(cubin) + "' } }");
  ASSERT_TRUE(Succeeds(holder.Finish()));
  const Reply again = Ask(ForeignCompile()).Finish();
  EXPECT_EQ(again->cache(), v1::CACHE_OUTCOME_HIT);
  EXPECT_TRUE(again->binary() == cubin);
}

class ImpatientLeases : public Leases {
 protected:
  ImpatientLeases() : Leases({"--client-timeout=300ms"}) {}
};

TEST_P(ImpatientLeases, ASilentHoldersCallIsEnded) {
  Stream frozen = Ask();
  ASSERT_EQ(NextOf(frozen), "lease");
  EXPECT_TRUE(Contains(NextOf(frozen), "did not renew its lease"));
  EXPECT_EQ(FirstAnswer(), "lease");
}

class LeasesOfTheClient : public Leases {
 protected:
  // Shorter than the first test holds its lease for.
  LeasesOfTheClient() : Leases({"--client-timeout=2s", "--max-message-size=4M"}) {}

  std::variant<v1::LookUpResult, Lease> LookUp() const {
    return client.LookUp(LookUpOf("a").look_up().action()).value();
  }
  static v1::Outcome OutcomeWith(const std::string& data) {
    v1::Outcome outcome;
    outcome.add_outputs()->set_data(data);
    return outcome;
  }

  const Client client{{.address = GetParam() == "grpc" ? "unix:" + daemon.socket()
                                                       : "local:" + daemon.local_socket()}};
};

TEST_P(LeasesOfTheClient, AreRenewedUntilSomethingIsHandedIn) {
  Lease lease = std::get<Lease>(LookUp());
  Stream waiter = Ask();
  ASSERT_TRUE(AreWaiting(2));
  absl::SleepFor(absl::Seconds(3));
  EXPECT_TRUE(lease.HandIn(OutcomeWith("made")).value().stored());
  EXPECT_EQ(NextOf(waiter), "joined: made");
  EXPECT_EQ(std::get<v1::LookUpResult>(LookUp()).outcome().outputs(0).data(), "made");
  EXPECT_EQ(lease.HandIn({}).status().code(), StatusCode::kFailedPrecondition);
}

TEST_P(LeasesOfTheClient, PassOnWhenDestroyed) {
  std::optional<Lease> lease = std::get<Lease>(LookUp());
  Stream waiter = Ask();
  ASSERT_TRUE(AreWaiting(2));
  lease.reset();
  EXPECT_EQ(NextOf(waiter), "lease");
}

TEST_P(LeasesOfTheClient, MayLeaveNothingBehind) {
  EXPECT_FALSE(std::get<Lease>(LookUp()).HandIn(OutcomeWith("x"), /*store=*/false)->stored());
  EXPECT_EQ(
      std::get<Lease>(LookUp()).HandIn(OutcomeWith(std::string(5 << 20, 'x'))).status().code(),
      StatusCode::kResourceExhausted);
  EXPECT_TRUE(std::holds_alternative<Lease>(LookUp()));
}

class CrampedLeases : public Leases {
 protected:
  CrampedLeases() : Leases({"--max-bytes-in-flight=1M"}) {}
};

TEST_P(CrampedLeases, AnOutcomeCountsAmongTheBytesInFlight) {
  Stream large = Ask();
  ASSERT_EQ(NextOf(large), "lease");
  large.HandIn(OutcomeOf(std::string(2 << 20, 'x')));
  EXPECT_TRUE(Contains(NextOf(large), "--max-bytes-in-flight"));
  Stream small = Ask();
  ASSERT_EQ(NextOf(small), "lease");
  small.HandIn(OutcomeOf("good"));
  EXPECT_EQ(NextOf(small), "miss: good");
}

INSTANTIATE_TEST_SUITE_P(Sockets, CrampedLeases, ::testing::Values("grpc", "local"));
INSTANTIATE_TEST_SUITE_P(Sockets, LeasesOfTheClient, ::testing::Values("grpc", "local"));
INSTANTIATE_TEST_SUITE_P(Sockets, Leases, ::testing::Values("grpc", "local"));
INSTANTIATE_TEST_SUITE_P(Sockets, ImpatientLeases, ::testing::Values("grpc", "local"));

}  // namespace
}  // namespace cujit::testing
