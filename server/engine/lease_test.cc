// The caller as executor.

#include "server/engine/engine_fixture.h"

namespace cujit::engine {
namespace {

class Leasing : public EngineFixture {
 protected:
  // Returns once the client holds the lease and has read its files. It hands in on Resume.
  std::future<std::string> Hold(Client& client) {
    client.executor.PauseAt(FakeExecutor::kAfterReading);
    auto answer = AskOnAThread(client, ForCaller());
    client.executor.AwaitPaused();
    return answer;
  }

  // Returns once the client waits for someone else.
  std::future<std::string> Follow(Client& client, const TaskPtr& task, int followers = 1) {
    auto answer = AskOnAThread(client, task);
    clock.AwaitSleepers(followers);
    return answer;
  }
};

TEST_F(Leasing, WhatAUserHandsInServesOnlyThatUser) {
  EXPECT_EQ(Ask(ann, ForCaller()), "miss k(one)");
  EXPECT_EQ(Ask(ann_too, ForCaller()), "hit k(one)");
  EXPECT_EQ(Ask(bob, ForCaller()), "miss k(one)");
  EXPECT_EQ(Ask(cat, ForEither()), "miss k(one)");
  EXPECT_EQ(counters().leases_granted, 2U);
  EXPECT_EQ(counters().leases_handed_in, 2U);
}

TEST_F(Leasing, WhatWasHandedInIsCheckedAgainstTheFiles) {
  EXPECT_EQ(Ask(ann, ForCaller()), "miss k(one)");
  ann.files->Write("a.h", "two");
  EXPECT_EQ(Ask(ann, ForCaller()), "miss k(two)");
}

TEST_F(Leasing, WhatATrustedUserHandsInServesEveryone) {
  options.tiers.trusted_users = {"ann"};
  auto holder = Hold(ann);
  auto follower = Follow(bob, ForCaller());
  ann.executor.Resume();
  EXPECT_EQ(holder.get(), "miss k(one)");
  EXPECT_EQ(follower.get(), "joined k(one)");
  EXPECT_EQ(Ask(cat, ForCaller()), "hit k(one)");

  EXPECT_EQ(Ask(bob, ForCaller("other")), "miss other(one)");
  EXPECT_EQ(Ask(ann, ForCaller("other")), "miss other(one)");
}

TEST_F(Leasing, WhatAWorkerMadeServesEveryone) {
  EXPECT_EQ(Ask(ann, ForEither()), "miss k(one)");
  EXPECT_EQ(Ask(bob, ForCaller()), "hit k(one)");
  EXPECT_EQ(counters().leases_granted, 0U);
}

TEST_F(Leasing, ATaskThatIsClosedToCallersTakesNothingThatWasHandedIn) {
  options.tiers.trusted_users = {"ann"};
  EXPECT_EQ(Ask(ann, ForCaller()), "miss k(one)");
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
}

TEST_F(Leasing, OnlyTheSameUserWaitsForTheHolder) {
  auto holder = Hold(ann);
  auto follower = Follow(ann_too, ForCaller());
  EXPECT_EQ(Ask(bob, ForCaller()), "miss k(one)");
  ann.executor.Resume();
  EXPECT_EQ(holder.get(), "miss k(one)");
  EXPECT_EQ(follower.get(), "joined k(one)");
  EXPECT_THAT(ann_too.executor.runs(), IsEmpty());
}

TEST_F(Leasing, AClientWithOtherFilesGetsALeaseOfItsOwn) {
  ann_too.files->Write("a.h", "two");
  auto holder = Hold(ann);
  EXPECT_EQ(Ask(ann_too, ForCaller()), "miss k(two)");
  ann.executor.Resume();
  EXPECT_EQ(holder.get(), "miss k(one)");
}

// The engine sees a holder that dies, or that hands in rubbish, as an executor that fails.
TEST_F(Leasing, WhenTheHolderFailsOneOfTheOthersGetsTheLease) {
  Client third("ann", 9);
  for (const absl::Status& failure :
       {absl::CancelledError("it died"), absl::UnavailableError("it hung up"),
        absl::InvalidArgumentError("that is no outcome")}) {
    memory.Clear();
    disk.Clear();
    const uint64_t granted = counters().leases_granted;
    auto holder = Hold(ann);
    auto one = Follow(ann_too, ForCaller());
    auto other = Follow(third, ForCaller(), /*followers=*/2);
    ann.executor.FailWith(failure);
    ann.executor.Resume();
    EXPECT_THAT(holder.get(), HasSubstr(std::string(failure.message())));
    EXPECT_THAT(one.get(), HasSubstr("k(one)"));
    EXPECT_THAT(other.get(), HasSubstr("k(one)"));
    EXPECT_EQ(counters().leases_granted, granted + 2);
  }
  EXPECT_THAT(engine().jobs().All(), IsEmpty());
}

TEST_F(Leasing, AHolderThatFreezesLosesTheLeaseButMayStillHandIn) {
  auto holder = Hold(ann);
  auto follower = Follow(ann_too, ForCaller());
  clock.Advance(kLease);
  EXPECT_EQ(follower.get(), "miss k(one)");
  EXPECT_EQ(counters().leases_lapsed, 1U);
  ann.executor.Resume();
  EXPECT_EQ(holder.get(), "miss k(one)");
}

TEST_F(Leasing, AHolderThatRenewsKeepsTheLease) {
  auto holder = Hold(ann);
  auto follower = Follow(ann_too, ForCaller());
  for (int i = 0; i < 3; ++i) {
    clock.Advance(kLease - absl::Seconds(1));
    clock.AwaitSleepers(1);
    ann.executor.RenewLeases();
  }
  ann.executor.Resume();
  EXPECT_EQ(holder.get(), "miss k(one)");
  EXPECT_EQ(follower.get(), "joined k(one)");
  EXPECT_EQ(counters().leases_lapsed, 0U);
}

TEST_F(Leasing, WhenNoWorkerIsFreeInTimeTheCallerGetsALease) {
  ann.requester.patience = kPatience;
  const auto busy = OccupyAWorker();
  auto answer = Follow(ann, ForEither());
  clock.Advance(kPatience);
  EXPECT_EQ(answer.get(), "miss k(one)");
  EXPECT_THAT(ann.executor.runs(), SizeIs(1));
  EXPECT_EQ(counters().queued, 0U);
}

TEST_F(Leasing, WhenNoWorkerWillStartTheCallerGetsALease) {
  worker.FailWith(absl::UnavailableError("no worker would start"));
  EXPECT_EQ(Ask(ann, ForEither()), "miss k(one)");
  bob.requester.executor = nullptr;
  EXPECT_EQ(Ask(bob, ForEither()), "UNAVAILABLE: k: no worker would start");
}

TEST_F(Leasing, ARequestInTheQueueMovesToALeaseThatItCanUse) {
  auto busy = OccupyAWorker();
  auto queued = Follow(ann_too, ForEither());
  auto holder = Hold(ann);
  clock.AwaitSleepers(1, /*above=*/absl::ZeroDuration(), /*up_to=*/kLease);
  EXPECT_EQ(counters().queued, 0U);
  ann.executor.Resume();
  EXPECT_EQ(holder.get(), "miss k(one)");
  EXPECT_EQ(queued.get(), "joined k(one)");
}

TEST_F(Leasing, ARequestKeepsItsPlaceInTheQueueBesideALeaseThatHasLapsed) {
  auto busy = OccupyAWorker();
  auto holder = Hold(ann);
  ann_too.executor.FailWith(absl::CancelledError("it died"));
  auto follower = Follow(ann_too, ForCaller());
  clock.Advance(kLease);
  EXPECT_EQ(follower.get(), "CANCELLED: k: it died");

  auto queued = Follow(ann_too, ForEither());
  busy.reset();
  EXPECT_EQ(queued.get(), "miss k(one)");
  EXPECT_THAT(worker.runs(), SizeIs(1));
  ann.executor.Resume();
  EXPECT_EQ(holder.get(), "miss k(one)");
}

TEST_F(Leasing, AnActionThatNobodyCanRunIsRefusedUnlessItHits) {
  ann_too.requester.executor = nullptr;
  EXPECT_THAT(Ask(ann_too, ForCaller()), StartsWith("FAILED_PRECONDITION"));
  EXPECT_EQ(Ask(ann, ForCaller()), "miss k(one)");
  EXPECT_EQ(Ask(ann_too, ForCaller()), "hit k(one)");
}

}  // namespace
}  // namespace cujit::engine
