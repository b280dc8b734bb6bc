// Sharing, cancelling, crashing and stopping.

#include <sys/resource.h>
#include <csignal>
#include <future>
#include <list>

#include "tests/support/daemon.h"
#include "tests/support/oracle.h"
#include "tests/support/stream.h"

namespace cujit::testing {
namespace {

using absl::StatusCode;

// Its job stands still until the client has answered for value.h.
v1::CompileRequest Held(const std::string& comment = "") {
  return Request(
      {"#include \"/value.h\"\nextern \"C\" __global__ void put(int* x) { *x = VALUE; }//" +
       comment});
}

std::map<std::string, std::string> HeaderOf(int value) { return {{"/value.h", Value(value)}}; }

std::future<Reply> Begin(const Daemon& daemon, const v1::CompileRequest& request,
                         const CallOptions& call = {}) {
  return std::async(std::launch::async,
                    [&daemon, request, call] { return daemon.client().Compile(request, call); });
}

auto Waiting(uint64_t count) {
  return [count](const v1::WorkerStats& workers) { return workers.waiting() == count; };
}

bool Quiet(const v1::WorkerStats& workers) { return workers.busy() == 0 && workers.waiting() == 0; }

// The worker that has a job, once there is exactly one.
pid_t BusyWorker(const Daemon& daemon) {
  std::vector<pid_t> workers;
  EXPECT_TRUE(daemon.Reaches([&](const auto& state) {
    workers = ChildrenOf(daemon.pid());
    return state.busy() == 1 && workers.size() == 1;
  }));
  return workers.at(0);
}

TEST(Sharing, ThirtyTwoProcessesWithOneColdRequestCauseOneCompile) {
  const Daemon daemon;
  const std::string source = "#include <cuda/std/complex>\n" + std::string(kSaxpy);
  daemon.scratch().Write("k.cu", source);
  std::list<Child> clients;
  for (int i = 0; i < 32; ++i)
    clients.emplace_back(daemon.Cli({"compile", "k.cu", "--arch", "sm_90", "-o", "-"}));
  const std::string cubin = DirectNvrtc({source, {"-arch=sm_90"}, "k.cu"}).output;
  for (Child& client : clients) {
    const Outcome outcome = client.Wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(outcome.out == cubin);
  }
  const v1::GetStatsResponse stats = daemon.Stats();
  EXPECT_EQ(stats.compiles(), 1);
  EXPECT_EQ(stats.hits() + stats.joined(), 31);
}

TEST(Sharing, WaitersGetTheResultWhenTheFirstRequesterDies) {
  const Daemon daemon;
  std::optional<Stream> first(std::in_place, daemon.socket(), Held(), HeaderOf(1));
  ASSERT_TRUE(first->AwaitQuestion());
  std::vector<std::future<Reply>> others(31);
  for (auto& other : others)
    other = std::async(std::launch::async,
                       [&] { return Stream(daemon.socket(), Held(), HeaderOf(1)).Finish(); });
  ASSERT_TRUE(daemon.Reaches(Waiting(32)));
  first.reset();
  const std::string cubin = MakeCubin(Numbered(1));
  for (auto& other : others) {
    const Reply reply = other.get();
    ASSERT_TRUE(Succeeds(reply));
    EXPECT_TRUE(reply->binary() == cubin);
    EXPECT_EQ(reply->cache(), v1::CACHE_OUTCOME_JOINED);
  }
  EXPECT_EQ(daemon.Stats().compiles(), 1);
}

TEST(Sharing, AWaiterWithOtherHeadersGetsItsOwnResult) {
  const Daemon daemon;
  Stream first(daemon.socket(), Held(), {{"/value.h", "#error private to the first\n"}});
  ASSERT_TRUE(first.AwaitQuestion());
  Stream second(daemon.socket(), Held(), HeaderOf(2));
  ASSERT_TRUE(daemon.Reaches(Waiting(2)));
  EXPECT_TRUE(IsRejected(first.Finish(), "private to the first"));
  const Reply reply = second.Finish();
  ASSERT_TRUE(Succeeds(reply));
  EXPECT_TRUE(reply->binary() == MakeCubin(Numbered(2)));
}

TEST(Workers, NoMoreRunThanAllowedAndHitsDoNotWaitForThem) {
  const Daemon daemon({.flags = {"--workers=2"}});
  EXPECT_EQ(ChildrenOf(daemon.pid()).size(), 0);
  daemon.Make(Request({kSaxpy}));
  std::list<Stream> held;
  for (const char* comment : {"a", "b"})
    ASSERT_TRUE(held.emplace_back(daemon.socket(), Held(comment), HeaderOf(1)).AwaitQuestion());
  std::vector<std::future<Reply>> queued(98);
  for (size_t i = 0; i < queued.size(); ++i)
    queued[i] = Begin(daemon, Request({Numbered(static_cast<int>(i))}));
  ASSERT_TRUE(daemon.Reaches(Waiting(100)));
  EXPECT_EQ(daemon.Stats().workers().queued(), 98);
  EXPECT_EQ(daemon.Compile(Request({kSaxpy}))->cache(), v1::CACHE_OUTCOME_HIT);

  for (Stream& stream : held) EXPECT_TRUE(Succeeds(stream.Finish()));
  for (auto& reply : queued) EXPECT_TRUE(Succeeds(reply.get()));
  EXPECT_EQ(daemon.Stats().workers().started(), 2);
}

// The crowd's second job never ends, so the other client's must come before it.
TEST(Workers, AClientWithAThousandQueuedCompilesDoesNotHoldUpAnothersOne) {
  const Daemon daemon({.flags = {"--workers=1"}});
  for (const bool stream : {true, false}) {
    Stream held(daemon.socket(), Held(stream ? "a" : "b"), HeaderOf(1));
    ASSERT_TRUE(held.AwaitQuestion());
    std::stop_source stop;
    const CallOptions call = {.stop = stop.get_token(), .local_files = stream};
    std::vector<std::future<Reply>> crowd;
    crowd.push_back(Begin(daemon, Request({Numbered(stream ? 1 : 2)}), call));
    ASSERT_TRUE(daemon.Reaches(Waiting(2)));
    std::vector<std::string> runaways(1000);
    for (size_t i = 0; i < runaways.size(); ++i) runaways[i] = Runaway(std::to_string(i));
    crowd.push_back(Begin(daemon, Request(runaways), call));
    ASSERT_TRUE(daemon.Reaches(Waiting(1002)));
    auto other = std::async(std::launch::async, [&] {
      return Client({.dir = daemon.dir()}).Compile(Request({Numbered(stream ? 3 : 4)}), call);
    });
    ASSERT_TRUE(daemon.Reaches(Waiting(1003)));
    EXPECT_TRUE(Succeeds(held.Finish()));
    EXPECT_EQ(other.wait_for(std::chrono::minutes(1)), std::future_status::ready);
    EXPECT_TRUE(daemon.Reaches(Waiting(1000)));
    stop.request_stop();
    EXPECT_TRUE(daemon.Reaches(Quiet));
  }
}

TEST(Workers, HaveAnEmptyEnvironmentAndALowerPriorityAndLeaveWhenIdle) {
  const Daemon daemon({.flags = {"--worker-idle-timeout=50ms"}});
  daemon.Capabilities();
  Stream held(daemon.socket(), Held(), HeaderOf(1));
  ASSERT_TRUE(held.AwaitQuestion());
  EXPECT_EQ(Slurp("/proc/" + std::to_string(BusyWorker(daemon)) + "/environ"), "");
  EXPECT_GT(getpriority(PRIO_PROCESS, BusyWorker(daemon)), getpriority(PRIO_PROCESS, daemon.pid()));
  EXPECT_TRUE(Succeeds(held.Finish()));
  EXPECT_TRUE(Eventually([&] { return ChildrenOf(daemon.pid()).empty(); }));
}

TEST(Workers, ACrashFailsOneRequestAndIsNotStored) {
  const Daemon daemon({.flags = {"--workers=2"}});
  Stream beside(daemon.socket(), Held(), HeaderOf(1));
  ASSERT_TRUE(beside.AwaitQuestion());
  // With its stack held to the usual size, NVRTC overflows it.
  const v1::CompileRequest fatal =
      Request({"int x = " + std::string(200'000, '(') + "1" + std::string(200'000, ')') + ";"},
              "extra_flags: '-modify-stack-limit=false'");
  for (int crashes = 1; crashes <= 2; ++crashes) {
    EXPECT_TRUE(HasStatus(daemon.Compile(fatal).status(), StatusCode::kInternal,
                          "in1: the compiler crashed with signal 11"));
    EXPECT_EQ(daemon.Stats().crashes(), crashes);
  }
  EXPECT_TRUE(Succeeds(beside.Finish()));
  EXPECT_TRUE(Succeeds(daemon.Compile(Request({kSaxpy}))));
}

TEST(Workers, OneThatDiedWhileIdleFailsNothing) {
  const Daemon daemon;
  daemon.Make(Request({Numbered(1)}));
  const pid_t worker = ChildrenOf(daemon.pid()).at(0);
  kill(worker, SIGKILL);
  ASSERT_TRUE(Eventually([&] { return !IsAlive(worker); }));
  EXPECT_TRUE(Succeeds(daemon.Compile(Request({Numbered(2)}))));
}

TEST(Workers, NoneOutlivesAKilledDaemon) {
  Daemon daemon;
  daemon.Capabilities();
  const Stream runaway(daemon.socket(), Request({Runaway()}), {});
  const pid_t worker = BusyWorker(daemon);
  daemon.Stop(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !IsAlive(worker); }));
}

TEST(Deadlines, TheDaemonsLimitEndsARunawayAndNothingIsStored) {
  const Daemon daemon({.flags = {"--compile-timeout=300ms"}});
  for (int timeouts = 1; timeouts <= 2; ++timeouts) {
    EXPECT_TRUE(HasStatus(daemon.Compile(Request({Runaway()})).status(),
                          StatusCode::kDeadlineExceeded, "--compile-timeout"));
    EXPECT_EQ(daemon.Stats().timeouts(), timeouts);
  }
}

TEST(Deadlines, TheCallersDeadlineEndsTheJob) {
  const Daemon daemon;
  for (const bool stream : {false, true}) {
    const Reply reply = daemon.client().Compile(
        Request({Runaway()}), {.timeout = absl::Seconds(1), .local_files = stream});
    EXPECT_TRUE(HasStatus(reply.status(), StatusCode::kDeadlineExceeded));
    EXPECT_TRUE(daemon.Reaches(Quiet));
  }
}

TEST(Cancelling, AJobEndsOnlyWhenItsLastWaiterLeaves) {
  const Daemon daemon;
  std::stop_source first_stop;
  std::stop_source second_stop;
  auto first = Begin(daemon, Request({Runaway()}), {.stop = first_stop.get_token()});
  auto second =
      Begin(daemon, Request({Runaway()}), {.stop = second_stop.get_token(), .local_files = false});
  ASSERT_TRUE(daemon.Reaches(Waiting(2)));
  const pid_t worker = BusyWorker(daemon);

  first_stop.request_stop();
  EXPECT_TRUE(HasStatus(first.get().status(), StatusCode::kCancelled));
  ASSERT_TRUE(daemon.Reaches(Waiting(1)));
  EXPECT_TRUE(IsAlive(worker));

  second_stop.request_stop();
  EXPECT_TRUE(HasStatus(second.get().status(), StatusCode::kCancelled));
  ASSERT_TRUE(daemon.Reaches(Quiet));
  EXPECT_FALSE(IsAlive(worker));
  EXPECT_EQ(daemon.Stats().compiles(), 1);
}

TEST(Stopping, SigtermFinishesTheRequestsInHand) {
  Daemon daemon;
  Stream held(daemon.socket(), Held(), HeaderOf(1));
  ASSERT_TRUE(held.AwaitQuestion());
  kill(daemon.pid(), SIGTERM);
  ASSERT_TRUE(Eventually([&] { return FileStamp::Of(daemon.socket()).inode == 0; }));
  EXPECT_TRUE(Succeeds(held.Finish()));
  EXPECT_EQ(daemon.Stop(0).status, 0);
  daemon.Start();
  EXPECT_EQ(Stream(daemon.socket(), Held(), HeaderOf(1)).Finish()->cache(), v1::CACHE_OUTCOME_HIT);
}

TEST(Stopping, ARunawayIsCancelledAtTheEndOfTheDrain) {
  Daemon daemon({.flags = {"--drain-timeout=100ms"}});
  Stream runaway(daemon.socket(), Request({Runaway()}), {});
  ASSERT_TRUE(daemon.Reaches(Waiting(1)));
  EXPECT_EQ(daemon.Stop(SIGTERM).status, 0);
  EXPECT_FALSE(runaway.Finish().ok());
}

TEST(Folder, ASecondDaemonRefusesAndLeavesTheSocketAlone) {
  const Daemon daemon;
  const FileStamp socket = FileStamp::Of(daemon.socket());
  const Outcome second =
      Execute({.arguments = {Runfile("deploy/bin/cujitd"), "--dir", daemon.dir()}});
  EXPECT_EQ(second.status, 3);
  EXPECT_TRUE(Contains(second.err, "already running"));
  EXPECT_TRUE(FileStamp::Of(daemon.socket()) == socket);
  EXPECT_EQ(daemon.Stats().daemon().pid(), daemon.pid());
}

TEST(Limits, TooManyWaitingRequestsAreRefusedButHitsGoOn) {
  const Daemon daemon({.flags = {"--max-requests=2", "--workers=2"}});
  daemon.Make(Request({kSaxpy}));
  std::list<Stream> held;
  for (const char* comment : {"a", "b"}) {
    // The last request's place is given up just after its reply.
    ASSERT_TRUE(Eventually([&] {
      return held.emplace_back(daemon.socket(), Held(comment), HeaderOf(1)).AwaitQuestion();
    }));
  }
  EXPECT_TRUE(HasStatus(daemon.Compile(Request({Numbered(1)})).status(),
                        StatusCode::kResourceExhausted, "--max-requests"));
  EXPECT_TRUE(Succeeds(daemon.Compile(Request({kSaxpy}))));
}

}  // namespace
}  // namespace cujit::testing
