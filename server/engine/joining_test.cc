// Requests that want the same action at the same time.

#include "server/engine/engine_fixture.h"

namespace cujit::engine {
namespace {

using Joining = EngineFixture;

TEST_F(Joining, EqualRequestsDoTheWorkOnce) {
  options.workers = 3;
  worker.PauseAt(FakeExecutor::kBeforeReading);
  const auto first = Start(ann, ForWorker());
  auto second = AskOnAThread(bob, ForWorker());
  auto third = AskOnAThread(cat, ForWorker());
  clock.AwaitSleepers(2);
  EXPECT_EQ(counters().waiting, 3U);
  worker.Resume();
  EXPECT_EQ(Finish(*first), "miss k(one)");
  EXPECT_EQ(second.get(), "joined k(one)");
  EXPECT_EQ(third.get(), "joined k(one)");
  EXPECT_THAT(worker.runs(), SizeIs(1));
  EXPECT_EQ(tool.counts().joined.value(), 2U);
  EXPECT_EQ(counters().waiting, 0U);
}

TEST_F(Joining, HoweverRequestsRaceEachActionRunsOnceForEachStateOfTheFiles) {
  options.workers = 4;
  bob.files->Write("a.h", "two");
  cat.files->Write("a.h", "two");
  for (size_t round = 1; round <= 20; ++round) {
    const TaskPtr task = ForWorker(std::to_string(round));
    auto anns = AskOnAThread(ann, task);
    auto bobs = AskOnAThread(bob, task);
    auto anns_too = AskOnAThread(ann_too, task);
    auto cats = AskOnAThread(cat, task);
    EXPECT_THAT(anns.get(), HasSubstr("(one)"));
    EXPECT_THAT(anns_too.get(), HasSubstr("(one)"));
    EXPECT_THAT(bobs.get(), HasSubstr("(two)"));
    EXPECT_THAT(cats.get(), HasSubstr("(two)"));
    EXPECT_THAT(worker.runs(), SizeIs(2 * round));
  }
}

TEST_F(Joining, ACrashReachesOnlyThoseWithTheSameFiles) {
  cat.files->Write("a.h", "two");
  worker.PauseAt(FakeExecutor::kBeforeReading);
  const auto first = Start(ann, ForWorker());
  const auto same = Start(bob, ForWorker());
  const auto other = Start(cat, ForWorker());
  worker.FailWith(absl::InternalError("it crashed"));
  worker.Resume();
  EXPECT_EQ(Finish(*first), "INTERNAL: k: it crashed");
  worker.FailWith(absl::OkStatus());
  EXPECT_EQ(Finish(*same), "INTERNAL: k: it crashed");
  EXPECT_EQ(Finish(*other), "miss k(two)");
}

TEST_F(Joining, ClientsWithDifferentFilesRunSideBySide) {
  options.workers = 3;
  bob.files->Write("a.h", "two");
  cat.files->Write("a.h", "three");
  worker.PauseAt(FakeExecutor::kAfterReading);
  const auto first = Start(ann, ForWorker());
  worker.AwaitPaused();
  auto second = AskOnAThread(bob, ForWorker());
  auto third = AskOnAThread(cat, ForWorker());
  worker.AwaitPaused(3);
  worker.Resume();
  EXPECT_EQ(Finish(*first), "miss k(one)");
  EXPECT_EQ(second.get(), "miss k(two)");
  EXPECT_EQ(third.get(), "miss k(three)");
}

TEST_F(Joining, AWaiterMovesOnAsSoonAsTheJobReadsAFileThatDiffers) {
  options.workers = 2;
  bob.files->Write("a.h", "two");
  worker.PauseAt(FakeExecutor::kBeforeReading);
  const auto first = Start(ann, ForWorker());
  worker.AwaitPaused();
  auto second = AskOnAThread(bob, ForWorker());
  clock.AwaitSleepers(1);
  worker.PauseAt(FakeExecutor::kAfterReading);
  worker.AwaitPaused();
  clock.Advance(absl::Seconds(1));
  worker.AwaitPaused(2);
  worker.Resume();
  EXPECT_EQ(Finish(*first), "miss k(one)");
  EXPECT_EQ(second.get(), "miss k(two)");
}

TEST_F(Joining, ATaskIsAdmittedOnceHoweverManyJobsItTries) {
  int asked = 0;
  bob.requester.admit = [&] {
    ++asked;
    return absl::OkStatus();
  };
  bob.files->Write("a.h", "two");
  worker.PauseAt(FakeExecutor::kBeforeReading);
  const auto first = Start(ann, ForWorker());
  const auto second = Start(bob, ForWorker());
  worker.Resume();
  EXPECT_EQ(Finish(*second), "miss k(two)");
  EXPECT_EQ(asked, 1);
}

TEST_F(Joining, AnotherWaiterShowsItsFilesWhenTheFirstFails) {
  ann.files->Stall();
  const auto first = Start(ann, ForWorker());
  ann.files->AwaitStalledQuestion();
  const auto second = Start(bob, ForWorker());
  ann.files->Fail(absl::AbortedError("gone"));
  EXPECT_EQ(Finish(*second), "joined k(one)");
  EXPECT_EQ(Finish(*first), "ABORTED: gone");
  EXPECT_THAT(worker.runs(), SizeIs(1));
}

// The job reads ann's a.h, and then waits for a file of the node's while ann fails.
TEST_F(Joining, TheFilesOfTwoClientsAreNeverMixed) {
  const auto task = [&](bool stalled) {
    TaskPtr task = ForWorker("k", {"a.h", "/node/n.h", "b.h"});
    auto node = std::make_unique<testing::FakeFiles>(testing::FakeFiles::kNode);
    if (stalled) node->Stall();
    task->node_files = std::move(node);
    return task;
  };
  bob.files->Write("a.h", "two");
  bob.files->Write("b.h", "bob's");
  const TaskPtr anns = task(/*stalled=*/true);
  auto& node = static_cast<testing::FakeFiles&>(*anns->node_files);
  const auto first = Start(ann, anns);
  node.AwaitStalledQuestion();
  const auto second = Start(bob, task(/*stalled=*/false));
  ann.files->Fail(absl::AbortedError("gone"));
  node.Resume();
  EXPECT_EQ(Finish(*first), "ABORTED: gone");
  EXPECT_TRUE(disk.IsEmpty());
  EXPECT_EQ(Finish(*second), "miss k(two,-,bob's)");
}

TEST_F(Joining, AStalledClientHoldsOthersUpOnlyForTheirPatience) {
  options.workers = 2;
  bob.requester.patience = kPatience;
  ann.files->Stall();
  const auto first = Start(ann, ForWorker());
  ann.files->AwaitStalledQuestion();
  auto second = AskOnAThread(bob, ForWorker());
  clock.AwaitSleepers(1);
  clock.Advance(kPatience - absl::Seconds(1));
  clock.AwaitSleepers(1);
  clock.Advance(absl::Seconds(1));
  EXPECT_EQ(second.get(),
            "RESOURCE_EXHAUSTED: the client whose compile this one shares has stalled");
  // Nobody joins that job again, even with no end to their patience.
  EXPECT_EQ(Ask(cat, ForWorker()), "miss k(one)");
  ann.files->Resume();
  EXPECT_EQ(Finish(*first), "miss k(one)");
}

TEST_F(Joining, ALongCompileIsNoStall) {
  bob.requester.patience = kPatience;
  worker.PauseAt(FakeExecutor::kAfterReading);
  const auto first = Start(ann, ForWorker());
  worker.AwaitPaused();
  auto second = AskOnAThread(bob, ForWorker());
  clock.AwaitSleepers(1);
  clock.Advance(2 * kPatience);
  clock.AwaitSleepers(1);
  worker.Resume();
  EXPECT_EQ(second.get(), "joined k(one)");
  EXPECT_EQ(counters().compile_seconds, absl::ToDoubleSeconds(2 * kPatience));
}

TEST_F(Joining, AJobGoesOnWhenTheRequestThatStartedItLeaves) {
  worker.PauseAt(FakeExecutor::kBeforeReading);
  auto first = Start(ann, ForWorker());
  const auto second = Start(bob, ForWorker());
  first.reset();
  worker.Resume();
  EXPECT_EQ(Finish(*second), "joined k(one)");
  EXPECT_THAT(worker.runs(), SizeIs(1));
}

TEST_F(Joining, AJobStopsWhenItsLastWaiterLeaves) {
  std::promise<void> ran;
  options.on_ran = [&](const Job& /*job*/, bool /*stored*/) { ran.set_value(); };
  worker.PauseAt(FakeExecutor::kBeforeReading);
  auto only = AskOnAThread(ann, ForWorker());
  worker.AwaitPaused();
  ann.stop.request_stop();
  EXPECT_EQ(only.get(), "CANCELLED: the request was cancelled");
  ran.get_future().wait();
  engine().Flush();
  EXPECT_EQ(counters().cancellations, 1U);
  EXPECT_TRUE(disk.IsEmpty());
  EXPECT_THAT(engine().jobs().All(), IsEmpty());
}

}  // namespace
}  // namespace cujit::engine
