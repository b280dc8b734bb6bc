// What is stored, and what is served from this node's tiers.

#include "server/engine/engine_fixture.h"

namespace cujit::engine {
namespace {

using Caching = EngineFixture;

TEST_F(Caching, AMissRunsOnceAndThenHitsForEveryone) {
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
  EXPECT_EQ(Ask(ann, ForWorker()), "hit k(one)");
  EXPECT_EQ(Ask(bob, ForWorker()), "hit k(one)");
  EXPECT_EQ(Ask(ann, ForWorker("other")), "miss other(one)");
  EXPECT_THAT(worker.runs(), ElementsAre("k", "other"));
  EXPECT_EQ(tool.counts().compiles.value(), 2U);
  EXPECT_EQ(tool.counts().hits.value(), 2U);
  EXPECT_THAT(engine().jobs().All(), IsEmpty());
}

TEST_F(Caching, EachStateOfTheFilesHasItsOwnEntry) {
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
  ann.files->Write("a.h", "two");
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(two)");
  ann.files->Write("a.h", "one");
  EXPECT_EQ(Ask(ann, ForWorker()), "hit k(one)");
}

TEST_F(Caching, AFileThatAppearsWhereNoneWasIsAMiss) {
  EXPECT_EQ(Ask(ann, ForWorker("k", {"b.h"})), "miss k(-)");
  ann.files->Write("b.h", "new");
  EXPECT_EQ(Ask(ann, ForWorker("k", {"b.h"})), "miss k(new)");
}

TEST_F(Caching, AHitOnDiskIsCopiedToMemoryAndAHitThereIsToldToTheDisk) {
  const TaskPtr task = ForWorker();
  disk.Insert(task->key, EntryOf("kept"));
  EXPECT_EQ(Ask(ann, task), "hit kept");
  EXPECT_THAT(memory.EntriesOf(task->key), SizeIs(1));
  EXPECT_EQ(disk.uses_noted(), 0);
  EXPECT_EQ(Ask(ann, task), "hit kept");
  EXPECT_EQ(disk.uses_noted(), 1);
}

TEST_F(Caching, TryMemoryFindsOnlyWhatIsInMemory) {
  const TaskPtr task = ForWorker("k", {});
  EXPECT_FALSE(Waiter(engine(), task, ann.requester).TryMemory());
  EXPECT_EQ(Ask(ann, task), "miss k()");
  Waiter waiter(engine(), task, ann.requester);
  EXPECT_TRUE(waiter.TryMemory());
  memory.Clear();
  EXPECT_FALSE(Waiter(engine(), task, ann.requester).TryMemory());
  disk.Clear();
  EXPECT_EQ(Finish(waiter), "hit k()");
}

TEST_F(Caching, TryMemoryMissesRatherThanAskTheClient) {
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
  ann.files->Stall();
  Waiter waiter(engine(), ForWorker(), ann.requester);
  EXPECT_FALSE(waiter.TryMemory());
  ann.files->Resume();
  EXPECT_EQ(Finish(waiter), "hit k(one)");
}

TEST_F(Caching, AClientThatCannotShowItsFilesGetsItsErrorAndNoHit) {
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
  bob.files->Fail(absl::AbortedError("gone"));
  EXPECT_EQ(Ask(bob, ForWorker()), "ABORTED: gone");
}

TEST_F(Caching, ACompileErrorIsKeptWithItsLogUntilAFileChanges) {
  ann.files->Write("a.h", "error");
  worker.SetLog("a.h(1): no");
  EXPECT_EQ(Ask(ann, ForWorker()), "miss it does not compile");

  const absl::StatusOr<Answer> again = Start(ann, ForWorker())->Wait();
  ASSERT_TRUE(again.ok());
  EXPECT_EQ(again->source, v1::CACHE_OUTCOME_HIT);
  EXPECT_EQ(again->entry->outcome.result_code(), 1);
  EXPECT_EQ(again->entry->outcome.log(), "a.h(1): no");
  ASSERT_EQ(again->entry->manifest->client_rows().size(), 1);
  EXPECT_EQ(again->entry->manifest->client_rows()[0].path(), "a.h");

  ann.files->Write("a.h", "mended");
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(mended)");
}

TEST_F(Caching, ACrashOrATimeOutIsNeverStored) {
  options.tiers.shared = &shared;
  worker.FailWith(absl::InternalError("it crashed"));
  EXPECT_EQ(Ask(ann, ForWorker()), "INTERNAL: k: it crashed");
  worker.FailWith(absl::DeadlineExceededError("too slow"));
  EXPECT_EQ(Ask(ann, ForWorker()), "DEADLINE_EXCEEDED: k: too slow");
  EXPECT_TRUE(memory.IsEmpty() && disk.IsEmpty() && shared.IsEmpty());
  EXPECT_EQ(counters().crashes, 1U);
  EXPECT_EQ(counters().timeouts, 1U);
}

TEST_F(Caching, AnOutcomeThatMayNotRepeatIsGivenButNeverStored) {
  options.tiers.shared = &shared;
  worker.SetRepeats(Repeats::kInDoubt);
  const auto doubtful = Start(ann, ForWorker());
  EXPECT_EQ(Finish(*doubtful), "miss k(one)");
  EXPECT_FALSE(doubtful->IsStored(/*wait=*/true));
  worker.SetRepeats(Repeats::kYes);

  const TaskPtr timed = ForWorker();
  timed->repeats = Repeats::kNoTimings;
  EXPECT_EQ(Ask(ann, timed), "miss k(one)");

  ann.files->Write("a.h", "__TIME__");
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(__TIME__)");

  EXPECT_TRUE(memory.IsEmpty() && disk.IsEmpty() && shared.IsEmpty());
  EXPECT_EQ(counters().doubtful, 1U);
  EXPECT_EQ(counters().timed, 1U);
  EXPECT_EQ(counters().time_macro, 1U);
}

TEST_F(Caching, WhatTheDiskRefusesIsNotKeptInMemoryEither) {
  const auto kept = Start(ann, ForWorker("kept"));
  EXPECT_TRUE(kept->Wait().ok());
  EXPECT_TRUE(kept->IsStored(/*wait=*/true));

  disk.RefuseInserts();
  const auto refused = Start(ann, ForWorker());
  EXPECT_EQ(Finish(*refused), "miss k(one)");
  EXPECT_FALSE(refused->IsStored(/*wait=*/true));
  EXPECT_EQ(counters().store_refused, 1U);
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
}

TEST_F(Caching, AnEntryUnderAFormerKeyIsServedAndCopied) {
  const TaskPtr task = ForWorker();
  disk.Insert(*tool.FormerKey(task->action), EntryOf("old"));
  EXPECT_EQ(Ask(ann, task), "hit old");
  EXPECT_THAT(disk.EntriesOf(task->key), SizeIs(1));
  ann.files->Write("a.h", "two");
  EXPECT_EQ(Ask(ann, task), "miss k(two)");
}

TEST_F(Caching, ASpoiltEntryUnderAFormerKeyIsAMiss) {
  const TaskPtr task = ForWorker();
  disk.Insert(*tool.FormerKey(task->action), EntryOf("old", "one", "spoilt"));
  EXPECT_EQ(Ask(ann, task), "miss k(one)");
  EXPECT_EQ(Ask(ann, task), "hit k(one)");
}

TEST_F(Caching, OnlyAMissHasToBeAdmitted) {
  int asked = 0;
  ann.requester.admit = [&] {
    return ++asked == 1 ? absl::OkStatus() : absl::ResourceExhaustedError("too many");
  };
  EXPECT_EQ(Ask(ann, ForWorker()), "miss k(one)");
  EXPECT_EQ(Ask(ann, ForWorker()), "hit k(one)");
  EXPECT_EQ(asked, 1);
  EXPECT_EQ(Ask(ann, ForWorker("other")), "RESOURCE_EXHAUSTED: too many");
  EXPECT_THAT(worker.runs(), ElementsAre("k"));
}

class VerifyingHits : public EngineFixture {
 protected:
  VerifyingHits() { options.verify_hits = 1; }
};

TEST_F(VerifyingHits, TheChosenShareOfHitsIsCompiledAgain) {
  options.verify_hits = 0.25;
  const TaskPtr task = ForWorker("k", {});
  EXPECT_EQ(Ask(ann, task), "miss k()");
  EXPECT_FALSE(Waiter(engine(), task, ann.requester).TryMemory());
  for (int i = 0; i < 8; ++i) EXPECT_EQ(Ask(ann, task), "hit k()");
  EXPECT_THAT(worker.runs(), SizeIs(3));
  EXPECT_EQ(counters().verified_hits, 2U);
  EXPECT_EQ(counters().wrong_hits, 0U);
  EXPECT_EQ(tool.counts().compiles.value(), 1U);
}

TEST_F(VerifyingHits, AWrongHitIsCountedAndReplaced) {
  options.tiers.shared = &shared;
  const TaskPtr task = ForWorker();
  disk.Insert(task->key, EntryOf("wrong"));
  shared.Insert(task->key, EntryOf("wrong"));
  EXPECT_EQ(Ask(ann, task), "miss k(one)");
  EXPECT_EQ(Ask(ann, task), "hit k(one)");
  EXPECT_EQ(counters().wrong_hits, 1U);
}

TEST_F(VerifyingHits, TheHitStandsIfTheSecondCompileCrashes) {
  disk.Insert(ForWorker()->key, EntryOf("kept"));
  worker.FailWith(absl::InternalError("it crashed"));
  EXPECT_EQ(Ask(ann, ForWorker()), "hit kept");
  EXPECT_THAT(worker.runs(), SizeIs(1));
  EXPECT_EQ(counters().verified_hits, 0U);
}

TEST_F(VerifyingHits, TheHitStandsIfTheSecondCompileIsNotAdmitted) {
  disk.Insert(ForWorker()->key, EntryOf("kept"));
  ann.requester.admit = [] { return absl::ResourceExhaustedError("full"); };
  EXPECT_EQ(Finish(*Start(ann, ForWorker())), "hit kept");
}

TEST_F(VerifyingHits, WhatACallerHandedInIsNotCompiledAgain) {
  EXPECT_EQ(Ask(ann, ForCaller()), "miss k(one)");
  EXPECT_EQ(Ask(ann, ForEither()), "hit k(one)");
  EXPECT_THAT(worker.runs(), IsEmpty());
}

}  // namespace
}  // namespace cujit::engine
