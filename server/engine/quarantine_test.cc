// Refusing an action that keeps crashing workers.

#include "server/engine/engine_fixture.h"

namespace cujit::engine {
namespace {

class Quarantining : public EngineFixture {
 protected:
  void Fail(int times, const absl::Status& failure = absl::InternalError("it crashed")) {
    worker.FailWith(failure);
    for (int i = 0; i < times; ++i)
      EXPECT_THAT(Ask(ann, ForWorker()), ::testing::EndsWith(std::string(failure.message())));
    worker.FailWith(absl::OkStatus());
  }
};

TEST_F(Quarantining, ThreeFailuresRefuseTheActionForAWhile) {
  Fail(1, absl::DeadlineExceededError("too slow"));
  Fail(2);
  clock.Advance(options.quarantine - absl::Seconds(1));
  EXPECT_EQ(Ask(bob, ForWorker()),
            "INTERNAL: k: it crashed. That has happened 3 times, so this input is refused for "
            "another 1s (cujitd --quarantine)");
  EXPECT_THAT(worker.runs(), SizeIs(3));
  EXPECT_EQ(counters().quarantined, 1U);
  clock.Advance(absl::Seconds(1));
  EXPECT_EQ(Ask(bob, ForWorker()), "miss k(one)");
}

TEST_F(Quarantining, OneMoreCrashAfterwardsRenewsIt) {
  Fail(3);
  clock.Advance(options.quarantine);
  Fail(1);
  EXPECT_THAT(Ask(ann, ForWorker()), HasSubstr("happened 4 times"));
}

TEST_F(Quarantining, OtherFilesOtherActionsAndCallersAreNotRefused) {
  Fail(3);
  bob.files->Write("a.h", "two");
  EXPECT_EQ(Ask(bob, ForWorker()), "miss k(two)");
  EXPECT_EQ(Ask(ann, ForWorker("other")), "miss other(one)");
  EXPECT_EQ(Ask(cat, ForCaller()), "miss k(one)");
  EXPECT_THAT(Ask(ann, ForWorker()), HasSubstr("is refused"));
}

TEST_F(Quarantining, ASuccessStartsTheCountAfresh) {
  worker.SetRepeats(Repeats::kInDoubt);  // So that every request runs.
  Fail(2);
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
  Fail(2);
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
}

TEST_F(Quarantining, AWorkerThatWouldNotStartIsNoStrike) {
  Fail(5, absl::UnavailableError("no worker would start"));
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
  EXPECT_EQ(counters().crashes, 0U);
}

TEST_F(Quarantining, ACallersFailureIsNoStrike) {
  ann.executor.FailWith(absl::InternalError("it crashed"));
  for (int i = 0; i < 5; ++i) EXPECT_EQ(Ask(ann, ForCaller()), "INTERNAL: k: it crashed");
  EXPECT_EQ(Ask(ann, ForEither()), "miss k(one)");
  EXPECT_EQ(counters().crashes, 0U);
}

}  // namespace
}  // namespace cujit::engine
